package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/process"
)

// A Copy is one running instance of an application: a process for each command of its start. It is safe for concurrent use.
type Copy struct {
	file      *File
	number    int
	processes []*process.Process
	// servers are the placeholders of its own links, and unfaulted those of the commands that meet no fault.
	servers, unfaulted values
	// addr is where it listens.
	addr string
	log  process.Tail
	// ended is closed when any of its processes has ended, and exit then says how.
	ended chan struct{}
	exit  error
}

// Servers has the addresses of "redis" and of each link.
type Servers map[string][]string

func (s Servers) values(common values) values {
	v := values{}
	for name, addrs := range s {
		v[name] = strings.Join(addrs, ",")
		v[name+".host"], v[name+".port"], _ = net.SplitHostPort(addrs[0])
	}
	for name, value := range common {
		v[name] = value
	}
	return v
}

// StartCopy starts the copy with that number, and waits until it is ready. Master is the primary's name under Sentinel.
func (f *File) StartCopy(ctx context.Context, number int, own, unfaulted Servers, master string) (*Copy, error) {
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	common := values{"port": port, "copy": strconv.Itoa(number), "master": master}
	c := &Copy{file: f, number: number, servers: own.values(common), unfaulted: unfaulted.values(common), ended: make(chan struct{})}
	var first sync.Once
	for _, text := range f.Start {
		cmd := f.command(text, c.servers)
		cmd.Stdout, cmd.Stderr = &c.log, &c.log
		p, err := process.Start(cmd)
		if err != nil {
			c.Kill()
			return nil, fmt.Errorf("cannot start the application: %w", err)
		}
		c.processes = append(c.processes, p)
		go func() {
			<-p.Done()
			first.Do(func() {
				c.exit = cmp.Or(p.Err(), errors.New("exit status 0"))
				close(c.ended)
			})
		}()
	}
	if err := c.awaitReady(ctx); err != nil {
		c.Kill()
		return nil, cmp.Or(ctx.Err(), c.Explain(err))
	}
	return c, nil
}

// command is for the shell, in the file's folder and with the file's environment.
func (f *File) command(text string, servers values) *exec.Cmd {
	// Only lockrig's own numbers and addresses go into the text. Other braces are the shell's.
	var pairs []string
	for name, value := range servers {
		pairs = append(pairs, "${"+name+"}", "${"+name+"}", "{"+name+"}", value)
	}
	cmd := process.Shell(strings.NewReplacer(pairs...).Replace(text))
	cmd.Dir = filepath.Dir(f.Path)
	cmd.Env = cmd.Environ()
	// Python holds back what it prints to a pipe, and the log would be empty when it is needed.
	if os.Getenv("PYTHONUNBUFFERED") == "" {
		cmd.Env = append(cmd.Env, "PYTHONUNBUFFERED=1")
	}
	for name, value := range f.Env {
		cmd.Env = append(cmd.Env, name+"="+servers.fill(value, asIs))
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
		case <-c.ended:
			return fmt.Errorf("the application ended before it was ready (%w); start must stay in the foreground", c.Ended())
		case <-ctx.Done():
			return fmt.Errorf("the application was not ready within %s (see start-within): %w", c.file.StartWithin, why)
		case <-time.After(5*time.Millisecond + time.Since(began)/30):
		}
	}
}

func (c *Copy) checkReady(ctx context.Context) error {
	if c.file.Listens() {
		if err := c.findAddr(ctx); err != nil {
			return err
		}
	}
	if c.file.Ready != nil {
		if reply := c.file.NewSession("").Read(ctx, c, c.file.Ready); !reply.OK() {
			return fmt.Errorf("ready failed with %s", reply.Text)
		}
	}
	return nil
}

func (c *Copy) findAddr(ctx context.Context) error {
	// "localhost" is the second of these to some runtimes.
	for _, host := range []string{"127.0.0.1", "::1"} {
		addr := net.JoinHostPort(host, c.servers["port"])
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr); err == nil {
			c.addr = addr
			return conn.Close()
		}
	}
	return fmt.Errorf("nothing listens on {port}, which is %s", c.servers["port"])
}

// Processes are those of its start.
func (c *Copy) Processes() []*process.Process { return c.processes }

// Kill ends every process, and waits until they are gone.
func (c *Copy) Kill() {
	for _, p := range c.processes {
		p.Kill()
	}
	if len(c.processes) > 0 {
		<-c.ended
	}
}

// Done is closed when any of its processes has ended.
func (c *Copy) Done() <-chan struct{} { return c.ended }

// Ended says how the copy ended, or is nil while all of it runs.
func (c *Copy) Ended() error {
	select {
	case <-c.ended:
		return c.exit
	default:
		return nil
	}
}

// Explain adds the end of the copy's log to an error. That is for the user's eyes, and never for a history.
func (c *Copy) Explain(err error) error {
	switch log := c.file.secrets.hide(c.log.String()); {
	case len(c.file.Start) == 0:
		return err
	case log == "":
		return fmt.Errorf("%w\nThe log of copy %d is empty", err, c.number)
	default:
		return fmt.Errorf("%w\nThe log of copy %d ends with:\n%s", err, c.number, log)
	}
}
