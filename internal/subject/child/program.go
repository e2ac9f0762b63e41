package child

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockrig/lockrig/internal/process"
)

// A program is one adapter process, which serves one Client after another.
type program struct {
	pool    *Pool
	process *process.Process
	stdin   io.WriteCloser
	stdout  *io.PipeReader
	log     process.Tail
	running stopwatch

	client atomic.Pointer[Client] // nil while idle
	leases atomic.Int64

	mu            sync.Mutex
	pending       map[int64]*call
	lastID        int64
	lastCancelled int64
	answered      bool          // it has answered something, so it does flush its output
	written       chan struct{} // closed once every line so far is written
	clock         clock

	ending sync.Once
	ended  chan struct{}
	err    error // why it ended; set before ended is closed
}

func spawn(pool *Pool) (*program, error) {
	p := &program{pool: pool, pending: map[int64]*call{}, written: make(chan struct{}), ended: make(chan struct{})}
	close(p.written)
	cmd := process.Shell(pool.command)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, output := io.Pipe()
	p.stdin, p.stdout, cmd.Stdout, cmd.Stderr = stdin, stdout, output, &p.log
	if p.process, err = process.Start(cmd); err != nil {
		return nil, err
	}
	p.running.start()
	go func() {
		<-p.process.Done()
		_ = output.Close()
	}()
	go p.read()
	return p, nil
}

// read handles the adapter's output until the process has ended.
func (p *program) read() {
	lines := bufio.NewReaderSize(p.stdout, maxLine)
	for {
		raw, err := lines.ReadSlice('\n')
		line := strings.TrimSpace(strings.TrimPrefix(string(raw), "\ufeff"))
		if errors.Is(err, bufio.ErrBufferFull) {
			p.reject(fmt.Sprintf("a line may be %d KiB at most", maxLine>>10), line)
			return
		}
		if problem := p.receive(line); problem != nil {
			p.reject(problem.Error(), line)
			return
		}
		if err != nil {
			p.crash(errors.New("the adapter exited"+exitDetail(p.process.Err())), p.unanswered())
			return
		}
	}
}

func exitDetail(err error) string {
	if err == nil {
		return ""
	}
	return " (" + err.Error() + ")"
}

func (p *program) receive(line string) error {
	if line == "" {
		return nil
	}
	m, err := parse(line)
	if err != nil {
		return err
	}
	if m.ID == nil {
		if client := p.client.Load(); client != nil {
			client.lose(m.Lease)
		}
		return nil
	}
	return p.deliver(m)
}

func (p *program) reject(reason, line string) {
	p.fail(func(log string) error { return &ProtocolError{reason: reason, wrote: line, log: log} })
}

func (p *program) crash(how error, asked string) {
	p.fail(func(log string) error { return fmt.Errorf("%w%s%s", how, quote("it was asked", asked), quoteLog(log)) })
}

// fail ends a program that went wrong by itself. The log is read after the kill, when it is whole.
func (p *program) fail(describe func(log string) error) {
	p.ending.Do(func() {
		client := p.client.Load()
		p.destroy()
		p.err = describe(p.log.String())
		if client != nil {
			client.fail(p.err)
		}
		close(p.ended)
	})
}

// kill ends a program on lockrig's behalf, and waits until it is gone.
func (p *program) kill() {
	p.ending.Do(func() {
		p.err = ErrKilled
		close(p.ended)
		p.destroy()
	})
}

func (p *program) destroy() {
	_ = p.stdout.Close() // or output that nobody reads would hold up the wait for the process
	p.process.Kill()
}

// stop lets an idle program exit at the end of its input, so that it can clean up.
func (p *program) stop(grace time.Duration) {
	_ = p.stdin.Close()
	select {
	case <-p.ended:
	case <-time.After(grace):
	}
	p.kill()
}

func (p *program) alive() bool {
	select {
	case <-p.ended:
		return false
	case <-p.process.Done():
		return false
	default:
		return true
	}
}
