package child

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockrig/lockrig/internal/process"
)

// minRecheck keeps the wait for an answer from spinning while a process is paused close to its limit.
const minRecheck = 10 * time.Millisecond

// A program is one adapter process, which serves one Client after another.
type program struct {
	process *process.Process
	stdin   io.WriteCloser
	stdout  *io.PipeReader
	log     process.Tail
	running stopwatch

	client  atomic.Pointer[Client] // nil while idle
	pending atomic.Pointer[call]
	calls   atomic.Int64
	leases  atomic.Int64

	ending sync.Once
	ended  chan struct{}
	err    error // why it ended; set before ended is closed
}

// A call is a request that awaits its answer.
type call struct {
	id     int64
	line   string
	answer chan message
}

func spawn(command string) (*program, error) {
	p := &program{ended: make(chan struct{})}
	cmd := shell(command)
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

// exchange sends a request and waits for its answer. One runs at a time.
func (p *program) exchange(req request, limit time.Duration) (message, error) {
	req.ID = p.calls.Add(1)
	line, err := json.Marshal(req)
	if err != nil {
		return message{}, err
	}
	c := &call{id: req.ID, line: string(line), answer: make(chan message, 1)}
	p.pending.Store(c)
	// An adapter that does not read must not block us. A failed write shows as an exit or a hang.
	go func() { _, _ = io.WriteString(p.stdin, c.line+"\n") }()

	due := p.running.elapsed() + limit
	for left := limit; left > 0; left = due - p.running.elapsed() {
		select {
		case answer := <-c.answer:
			return answer, nil
		case <-p.ended:
			return p.lastWord(c)
		case <-time.After(max(left, minRecheck)):
		}
	}
	if len(c.answer) == 0 {
		p.crash(fmt.Sprintf("gave no answer in %v (is its standard output flushed after each line?)", limit.Round(time.Millisecond)))
	}
	return p.lastWord(c)
}

// lastWord prefers an answer that came just before the end.
func (p *program) lastWord(c *call) (message, error) {
	select {
	case answer := <-c.answer:
		return answer, nil
	default:
		return message{}, p.err
	}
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
			p.crash("exited" + exitDetail(p.process.Err()))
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
	switch c := p.pending.Swap(nil); {
	case c == nil:
		return errors.New("it answered when nothing was asked")
	case c.id != *m.ID:
		return fmt.Errorf(`the answer must have the request's "id", %d`, c.id)
	default:
		c.answer <- m
		return nil
	}
}

func (p *program) reject(reason, line string) {
	p.fail(func(log string) error { return &ProtocolError{reason: reason, line: line, log: log} })
}

func (p *program) crash(how string) {
	var asked string
	if c := p.pending.Load(); c != nil {
		asked = quote("it was asked", c.line)
	}
	p.fail(func(log string) error { return errors.New("the adapter " + how + asked + quoteLog(log)) })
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

// dismiss lets an idle program exit at the end of its input, so that it can clean up.
func (p *program) dismiss(grace time.Duration) {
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
