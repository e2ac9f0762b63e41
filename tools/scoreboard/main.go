// Command scoreboard verifies real lock libraries and writes docs/scoreboard.md.
// It runs from the root of the repository, after "make -C adapter setup":
//
//	go run ./tools/scoreboard                       every library on each of its node counts and topologies
//	go run ./tools/scoreboard redis-py redlock5:4   only these; the other results are kept
//	go run ./tools/scoreboard -no-page redis-py     only the search, so that several can come before one page
//	go run ./tools/scoreboard -page                 only the page, from the kept results
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
)

const pagePath = "docs/scoreboard.md"

func main() {
	var v verifier
	flag.StringVar(&v.lockrig, "lockrig", "", "the lockrig `program` (default: build it)")
	flag.StringVar(&v.out, "out", "lockrig-out/scoreboard", "the `folder` for lockrig's own reports and histories")
	onlyPage := flag.Bool("page", false, "verify nothing")
	noPage := flag.Bool("no-page", false, "only search, and leave the rest to a later -page")
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := update(ctx, v, flag.Args(), *onlyPage, *noPage)
	if stop(); err != nil {
		log.Fatal("scoreboard: ", err)
	}
}

func update(ctx context.Context, v verifier, names []string, onlyPage, noPage bool) error {
	libraries, err := loadLibraries()
	if err != nil {
		return err
	}
	targets, err := choose(libraries, names)
	switch {
	case err != nil:
		return err
	case onlyPage && (len(names) > 0 || noPage):
		return errors.New("-page takes no libraries, and no -no-page")
	case v.lockrig == "":
		if v.lockrig, err = buildLockrig(ctx, v.out); err != nil {
			return err
		}
	}
	for i := 0; !onlyPage && i < len(targets); i++ {
		if err := v.verify(ctx, targets[i]); err != nil {
			return fmt.Errorf("%s: %w", targets[i], err)
		}
	}
	if noPage {
		return nil
	}
	if err := v.tryDefaults(ctx, targets); err != nil {
		return err
	}
	return publish(ctx, libraries)
}

// publish writes the page, unless a violation on it fails to happen without lockrig.
func publish(ctx context.Context, libraries []library) error {
	proofs, err := loadProofs()
	if err != nil {
		return err
	}
	p, err := newPage(libraries, proofs)
	if err != nil {
		return err
	}
	for _, proof := range p.proofs() {
		if err := proof.run(ctx); err != nil {
			return err
		}
	}
	text, err := p.markdown()
	if err != nil {
		return err
	}
	return os.WriteFile(pagePath, text, 0o644)
}

// buildLockrig returns the path of a new lockrig in dir.
func buildLockrig(ctx context.Context, dir string) (string, error) {
	program, err := filepath.Abs(filepath.Join(dir, "lockrig.exe"))
	if err != nil {
		return "", err
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", program, "./cmd/lockrig").CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build lockrig: %w\n%s", err, output)
	}
	return program, nil
}
