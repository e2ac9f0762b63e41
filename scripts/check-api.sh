#!/bin/sh
# Fails if a Go program that was written against the release might no longer compile.
set -eu

release=0a3c83b
module=github.com/lockrig/lockrig
apidiff=${APIDIFF:-apidiff}
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

git archive "$release" | tar -x -C "$work"
packages=$(cd "$work" && go list -f '{{if and (ne .Name "main") .GoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v /internal/)
for package in $packages; do
	(cd "$work" && "$apidiff" -w "$work/api" "$package")
	# apidiff exits with 0 whatever it finds.
	"$apidiff" -incompatible "$work/api" "$package" >"$work/changes"
	sed "s|^|${package#"$module"/} |" "$work/changes" >>"$work/broken"
done
if [ -s "$work/broken" ]; then
	echo "These changes break programs that were written against $release:" >&2
	cat "$work/broken" >&2
	exit 1
fi
echo "The API of $release is intact."
