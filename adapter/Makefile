# The adapters for real libraries. They need Go, a JDK (17 or later) with Maven,
# Python (3.10 or later) and Node (20.19 or later); all else is installed below this folder.

GOLANGCI_LINT ?= $(abspath ../bin/golangci-lint)
PYTHON ?= python3
MVN := mvn --quiet --batch-mode
TEMPLATES := ../internal/scaffold/templates

JAVA_LIBRARIES := setup-redisson setup-redisson-fenced
NODE_LIBRARIES := setup-redlock4 setup-redlock5 setup-redis-semaphore
GO_LIBRARIES := setup-rueidislock setup-go-zero
LIBRARIES := $(JAVA_LIBRARIES) setup-redis-py $(NODE_LIBRARIES) $(GO_LIBRARIES)
LINTERS := lint-go lint-python lint-node lint-java

.PHONY: setup test lint $(LIBRARIES) $(LINTERS)

setup: $(LIBRARIES)

# The tests mostly wait for leases to pass, so more run at once than there are cores.
test: setup
	go test -tags adapters -count=1 -p 1 -parallel 6 . ../tools/scoreboard

lint: $(LINTERS)

$(JAVA_LIBRARIES): redisson/target/adapter.jar
setup-redis-py: redis-py/.venv/installed
$(NODE_LIBRARIES): node/node_modules/.package-lock.json

$(GO_LIBRARIES): setup-%:
	go -C go build -o bin/ ./$*

redisson/target/adapter.jar: redisson/pom.xml $(wildcard redisson/src/main/java/lockrig/*.java)
	rm -rf redisson/target
	$(MVN) --file redisson package

%/.venv/installed: %/requirements.txt
	$(PYTHON) -m venv $*/.venv
	$*/.venv/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund

lint-go:
	go -C go vet ./...
	cd go && $(GOLANGCI_LINT) run ./...
	$(GOLANGCI_LINT) run --build-tags adapters . ../tools/scoreboard/... $(TEMPLATES)/go

# The two files are checked apart because both are named adapter.py.
lint-python: lint/.venv/installed redis-py/.venv/installed
	lint/.venv/bin/ruff check --config lint/ruff.toml redis-py $(TEMPLATES)/python
	lint/.venv/bin/ruff format --check --config lint/ruff.toml redis-py $(TEMPLATES)/python
	for folder in redis-py $(TEMPLATES)/python; do \
		lint/.venv/bin/mypy --strict --python-executable redis-py/.venv/bin/python $$folder/adapter.py || exit; \
	done

lint-node: lint/node_modules/.package-lock.json node/node_modules/.package-lock.json
	cd .. && adapter/lint/node_modules/.bin/eslint --config adapter/lint/eslint.config.js adapter/node internal/scaffold/templates/node tools/scoreboard/reproduce/node
	lint/node_modules/.bin/tsc --project lint

# The template is built in a copy, since all that lies in its folder is embedded in lockrig.
lint-java: redisson/target/adapter.jar
	rm -rf lint/target && mkdir -p lint/target && cp -R $(TEMPLATES)/java lint/target/template
	$(MVN) --file lint/target/template package
	for project in redisson lint/target/template; do \
		javac -Xlint:all -Werror -d lint/target/classes -cp "$$project/target/dependency/*" $$(find $$project/src -name '*.java') || exit; \
	done
	$(MVN) --file lint checkstyle:check
