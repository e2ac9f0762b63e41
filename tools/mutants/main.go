// Command mutants tests whether verify misses bugs. It builds one program that
// holds a changed copy of package lock for each mutant, and searches each.
//
//	go run ./tools/mutants [PATTERN]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/tools/mutants/mutation"
)

// generated is a folder that exists only in the build's overlay.
const generated = "tools/mutants/generated"

const program = `package main

import (
	"github.com/lockrig/lockrig/tools/mutants/judge"
	original "github.com/lockrig/lockrig/lock"
)

func main() {
	judge.Main(map[string]original.Factory{
%s	})
}
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := buildAndRun(ctx, strings.Join(os.Args[1:], "|"))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func buildAndRun(ctx context.Context, pattern string) (err error) {
	if _, err := os.Stat("lock"); err != nil {
		return fmt.Errorf("run this from the root of the repository: %w", err)
	}
	files, err := generate(pattern)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "lockrig-mutants-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	overlay, err := writeOverlay(dir, files)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "go", "run", "-gcflags=-N -l", "-overlay", overlay, "./"+generated)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// generate gives, by path, the source of a program with the mutants whose names match.
func generate(pattern string) (map[string]string, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	var factories string
	for i, m := range mutation.All() {
		if !wanted.MatchString(m.Name) {
			continue
		}
		changed, err := m.Apply(os.DirFS("lock"))
		if err != nil {
			return nil, err
		}
		suffix := "M" + strconv.Itoa(i)
		if changed, err = mutation.IntoMain(changed, suffix); err != nil {
			return nil, err
		}
		for name, text := range changed {
			files[generated+"/"+suffix+"-"+name] = text
		}
		factories += fmt.Sprintf("\t\t%q: func(e original.Env) (original.Locker, error) { return %s%s(Env%[3]s(e)) },\n", m.Name,
			m.Factory, suffix)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no mutant's name matches %q", pattern)
	}
	files[generated+"/main.go"] = fmt.Sprintf(program, factories)
	return files, nil
}

// writeOverlay puts the files in dir, and returns the file to give to the go command's -overlay.
func writeOverlay(dir string, files map[string]string) (string, error) {
	replace := map[string]string{}
	for path, text := range files {
		replace[path] = filepath.Join(dir, strconv.Itoa(len(replace))+"-"+filepath.Base(path))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, os.WriteFile(overlay, text, 0o600)
}
