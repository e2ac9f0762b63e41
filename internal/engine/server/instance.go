package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/process"
)

const logLines = 6

var errPortTaken = errors.New("its port is taken")

// pickPort is a variable so that a test can lose the race for a port.
var pickPort = process.RandomPort

// An instance is one run of a server program.
type instance struct {
	process *process.Process
	log     startLog
	port    atomic.Int64
	client  *client
}

// boot starts the server's program in dir on a port that nobody else knows yet, and waits until it serves.
func (s *local) boot(ctx context.Context, dir string, flags ...string) (*instance, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for try := 1; ; try++ {
		first, err := s.member.arguments(s.root)
		if err != nil {
			return nil, err
		}
		in, err := bootOn(ctx, pickPort(), s.program, dir, append(first, flags...))
		if !errors.Is(err, errPortTaken) || try == portTries {
			return in, err
		}
	}
}

func bootOn(ctx context.Context, port int, program, dir string, flags []string) (*instance, error) {
	in := &instance{}
	in.port.Store(int64(port))
	in.log.ready = make(chan struct{})
	in.client = newClient(func(ctx context.Context) (net.Conn, error) { return dialTCP(ctx, in.addr()) })

	cmd := exec.Command(program, append(flags,
		"--port", strconv.Itoa(port), "--bind", "127.0.0.1", "--save", "",
		"--notify-keyspace-events", "KA",
		"--client-output-buffer-limit", "pubsub", "512mb", "0", "0", // the witness's backlog
		"--repl-diskless-sync", "no", // which would wait for more replicas
	)...)
	cmd.Dir = dir
	cmd.Stdout, cmd.Stderr = &in.log, &in.log
	var err error
	if in.process, err = process.Start(cmd); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", program, err)
	}
	if err := in.awaitReady(ctx); err != nil {
		in.kill()
		return nil, fmt.Errorf("%s did not start: %w%s", program, err, in.log.end())
	}
	return in, nil
}

// awaitReady goes by the log: a server that says it is ready has the port, while
// one that answers on the port could be anybody's.
func (in *instance) awaitReady(ctx context.Context) error {
	select {
	case <-in.log.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-in.process.Done():
		if strings.Contains(in.log.String(), "Failed listening on port") {
			return errPortTaken
		}
		return in.exitStatus()
	}
}

func (in *instance) exitStatus() error { return cmp.Or(in.process.Err(), errors.New("it exited")) }

func (in *instance) addr() string { return loopback(int(in.port.Load())) }

// moveTo makes the server listen on another port. Open connections stay.
func (in *instance) moveTo(ctx context.Context, port int) error {
	return retakePort(ctx, port, func() error {
		_, err := in.client.do(ctx, "CONFIG", "SET", "port", strconv.Itoa(port))
		if err == nil {
			in.port.Store(int64(port))
		}
		return err
	})
}

// persist returns once every further write is in the append-only file before it is acknowledged.
func (in *instance) persist(ctx context.Context) error {
	for _, setting := range [][]string{{"appendfsync", "always"}, {"appendonly", "yes"}} {
		if _, err := in.client.do(ctx, "CONFIG", "SET", setting[0], setting[1]); err != nil {
			return fmt.Errorf("%w%s", err, in.log.end())
		}
	}
	err := in.awaitInfo(ctx, "persistence", "aof_rewrite_in_progress:0", "aof_rewrite_scheduled:0", "aof_last_bgrewrite_status:ok")
	if err != nil {
		return fmt.Errorf("the server did not write its append-only file: %w%s", err, in.log.end())
	}
	return nil
}

// awaitInfo waits until a section of INFO has all these lines.
func (in *instance) awaitInfo(ctx context.Context, section string, lines ...string) error {
	return poll(ctx, func() (bool, error) {
		info, err := in.client.do(ctx, "INFO", section)
		for _, line := range lines {
			if !strings.Contains(info.Text, "\n"+line+"\r") {
				return false, err
			}
		}
		return true, nil
	})
}

func (in *instance) kill() {
	in.process.Kill()
	in.client.close()
}

// A startLog keeps the end of a server's log, and closes ready once it serves.
type startLog struct {
	process.Tail
	ready chan struct{}
	once  sync.Once
}

func (l *startLog) Write(p []byte) (int, error) {
	n, err := l.Tail.Write(p)
	if text := l.String(); strings.Contains(text, "Ready to accept connections") || strings.Contains(text, "Sentinel ID is") {
		l.once.Do(func() { close(l.ready) })
	}
	return n, err
}

// end returns the last lines, to follow an error's text.
func (l *startLog) end() string {
	lines := plain.Lines(l.String())
	if len(lines) == 0 {
		return ""
	}
	return "; its log ends:\n  " + strings.Join(lines[max(0, len(lines)-logLines):], "\n  ")
}
