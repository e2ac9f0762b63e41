//go:build linux && apps

package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	osuser "os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/lockrig/lockrig/internal/process"
)

var (
	times = flag.Int("times", 1, "how often each correct application is searched")
	busy  = flag.Bool("busy", false, "search the correct services beside two busy loops")
)

func init() { patience = 10 * time.Minute }

// An appFile is some YAML texts. A later one's fields replace an earlier one's, but for env, which they share.
type appFile []string

// write saves the file. In it, $APPS is the folder of the test applications.
func (f appFile) write(t testing.TB) string {
	all, env := map[string]any{"lockrig": 2}, map[string]any{"APPS": testApps(t), "PORT": "{port}"}
	for _, text := range f {
		var fields map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(text), &fields))
		if more, ok := fields["env"].(map[string]any); ok {
			maps.Copy(env, more)
		}
		maps.Copy(all, fields)
	}
	all["env"] = env
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	text, err := yaml.Marshal(all)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "app.yaml")
	require.NoError(t, os.WriteFile(path, text, 0o644))
	return path
}

func testApps(t testing.TB) string {
	path, err := filepath.Abs("testdata/apps")
	require.NoError(t, err)
	return path
}

func mustRun(t testing.TB, program string, args ...string) {
	out, err := exec.Command(program, args...).CombinedOutput()
	require.NoError(t, err, string(out))
}

// buildApp builds one of the test applications that are in Go, and names its program in a variable.
func buildApp(t testing.TB, name string) {
	path := filepath.Join(t.TempDir(), name)
	mustRun(t, "go", "build", "-C", testApps(t), "-o", path, "./"+name)
	t.Setenv(strings.ToUpper(name), path)
}

// background runs a program until the test ends.
func background(t testing.TB, program string, args ...string) {
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// usePostgres makes a database with the tables of the test applications, and names it in $PGDATABASE.
func usePostgres(t testing.TB) {
	require.NotEmpty(t, os.Getenv("PGPORT"), "make test-apps starts PostgreSQL")
	t.Setenv("PGHOST", "127.0.0.1")
	t.Setenv("PGUSER", "shop")
	t.Setenv("PGDATABASE", "test"+strconv.FormatInt(time.Now().UnixNano(), 36))
	mustRun(t, "createdb")
	mustRun(t, "psql", "-qXf", testApps(t)+"/orders/schema.sql")
}

// useMariaDB starts a server with the table shop.stock, and names it in $MARIADB.
func useMariaDB(t testing.TB) {
	number, err := process.FreePort()
	require.NoError(t, err)
	me, err := osuser.Current()
	require.NoError(t, err)
	dir, port := t.TempDir(), "--port="+number
	common := []string{"--no-defaults", "--datadir=" + dir, "--user=" + me.Username, "--innodb-log-file-size=8M"}
	mustRun(t, "mariadb-install-db", append(common, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	background(t, "mariadbd", append(common, "--bind-address=127.0.0.1", port, "--socket=sock", "--innodb-flush-log-at-trx-commit=0")...)
	const schema = "CREATE DATABASE shop; CREATE TABLE shop.stock (item bigint PRIMARY KEY, n int)"
	require.Eventually(t, func() bool {
		return exec.Command("mariadb", "--no-defaults", "--host=127.0.0.1", port, "--user=root", "--execute", schema).Run() == nil
	}, time.Minute, 100*time.Millisecond)
	t.Setenv("MARIADB", "127.0.0.1:"+number)
}

// causes lists the findings as "anomaly/severity/cause", each once.
func (r result) causes() (all []string) {
	for _, f := range r.Findings {
		all = append(all, f.Anomaly+"/"+f.Severity+"/"+f.Cause)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// assertNoneRuns also finds a process that has closed the lifeline, as Python's and Node's children do.
func (s *session) assertNoneRuns() {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if environment, _ := os.ReadFile(path); bytes.Contains(environment, []byte("TMPDIR="+s.tmp+"\x00")) {
			command, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			assert.Fail(s.t, "a process has outlived lockrig", "%q", command)
		}
	}
}

// searches verifies an application, and holds it to an exit status. Its causes, or else its output, have to match the pattern.
func searches(t *testing.T, path string, status int, pattern string, flags ...string) *session {
	s := start(t, append([]string{"verify", "--json", "--app", path}, flags...)...).ends(status)
	s.assertNoneRuns()
	if status == 2 || strings.Contains(pattern, " ") {
		assert.Regexp(t, pattern, s.output())
	} else {
		assert.Regexp(t, pattern, strings.Join(s.result().causes(), ","), s.output())
	}
	return s
}

// passesEachTime lets a search be inconclusive only beside the busy loops.
func passesEachTime(t *testing.T, path, pattern string) {
	verdicts, began := map[string]int{}, time.Now()
	for range *times {
		s := start(t, "verify", "--json", "--app", path)
		if status := s.wait(); status == 0 {
			assert.Regexp(t, pattern, s.output())
			assert.NotContains(t, s.output(), `"avoidable":true`)
		} else if status != 3 || !*busy {
			assert.Fail(t, fmt.Sprint("exit status ", status), s.output())
			continue
		}
		s.assertNoneRuns()
		verdicts[s.result().Verdict]++
	}
	t.Log(verdicts, "in", (time.Since(began) / time.Duration(*times)).Round(time.Second), "each")
}
