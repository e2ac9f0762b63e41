package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/process"
)

// A Copy is one running process of an application, with its children. It is safe for concurrent use.
type Copy struct {
	*process.Process
	file   *File
	number int
	values values
	// addr is where it listens.
	addr string
	log  process.Tail
}

// StartCopy starts the copy with that number, and waits until it is ready.
// Servers has the addresses of "redis" and of each link, and master is the primary's name under Sentinel.
func (f *File) StartCopy(ctx context.Context, number int, servers map[string][]string, master string) (*Copy, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	c := &Copy{file: f, number: number, values: values{"port": port, "copy": strconv.Itoa(number), "master": master}}
	for name, addrs := range servers {
		c.values[name] = strings.Join(addrs, ",")
		c.values[name+".host"], c.values[name+".port"], _ = net.SplitHostPort(addrs[0])
	}
	cmd := c.command(f.Start)
	cmd.Stdout, cmd.Stderr = &c.log, &c.log
	if c.Process, err = process.Start(cmd); err != nil {
		return nil, fmt.Errorf("cannot start the application: %w", err)
	}
	if err := c.awaitReady(ctx); err != nil {
		c.Kill()
		return nil, cmp.Or(ctx.Err(), c.Explain(err))
	}
	return c, nil
}

// Ports are taken from below those that systems give to outgoing connections,
// one of which could otherwise take the port while the copy starts.
const firstPort, lastPort = 20000, 32000

func freePort() (port string, err error) {
	for range 100 {
		port = strconv.Itoa(firstPort + rand.IntN(lastPort-firstPort))
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", fmt.Errorf("no free port for the application: %w", err)
}

// command is for the shell, in the file's folder and with the copy's environment.
func (c *Copy) command(text string) *exec.Cmd {
	// Only lockrig's own numbers and addresses go into the text. Other braces are the shell's.
	var pairs []string
	for name, value := range c.values {
		pairs = append(pairs, "${"+name+"}", "${"+name+"}", "{"+name+"}", value)
	}
	cmd := process.Shell(strings.NewReplacer(pairs...).Replace(text))
	cmd.Dir = filepath.Dir(c.file.Path)
	cmd.Env = cmd.Environ()
	// Python holds back what it prints to a pipe, and the log would be empty when it is needed.
	if os.Getenv("PYTHONUNBUFFERED") == "" {
		cmd.Env = append(cmd.Env, "PYTHONUNBUFFERED=1")
	}
	for name, value := range c.file.Env {
		cmd.Env = append(cmd.Env, name+"="+c.values.fill(value, asIs))
	}
	return cmd
}

func (c *Copy) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.file.StartWithin)
	defer cancel()
	began := time.Now()
	var why error
	for {
		err := c.checkReady(ctx)
		if err == nil {
			return nil
		}
		if why == nil || ctx.Err() == nil {
			why = err
		}
		select {
		case <-c.Done():
			return fmt.Errorf("the application ended before it was ready (%w); start must stay in the foreground", c.exit())
		case <-ctx.Done():
			return fmt.Errorf("the application was not ready within %s (see start-within): %w", c.file.StartWithin, why)
		case <-time.After(5*time.Millisecond + time.Since(began)/30):
		}
	}
}

func (c *Copy) checkReady(ctx context.Context) error {
	// "localhost" is the second of these to some runtimes.
	for _, host := range []string{"127.0.0.1", "::1"} {
		addr := net.JoinHostPort(host, c.values["port"])
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			continue
		}
		c.addr, err = addr, conn.Close()
		if c.file.Ready != nil {
			_, err = c.succeed(ctx, "ready", c.file.Ready, nil)
		}
		return err
	}
	return fmt.Errorf("nothing listens on {port}, which is %s", c.values["port"])
}

func (c *Copy) exit() error { return cmp.Or(c.Err(), errors.New("exit status 0")) }

// Ended says how the copy ended, or is nil while it runs.
func (c *Copy) Ended() error {
	select {
	case <-c.Done():
		return c.exit()
	default:
		return nil
	}
}

// Explain adds the end of the copy's log to an error. That is for the user's eyes, and never for a history.
func (c *Copy) Explain(err error) error {
	log := c.log.String()
	if log == "" {
		return fmt.Errorf("%w\nThe log of copy %d is empty", err, c.number)
	}
	return fmt.Errorf("%w\nThe log of copy %d ends with:\n%s", err, c.number, log)
}
