package child

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lockrig/lockrig/internal/subject/wire"
)

// minRecheck keeps the wait for an answer from spinning while a process is paused close to its limit.
const minRecheck = 10 * time.Millisecond

// A call is a request that awaits its answer.
type call struct {
	wire.Request
	line   string
	sent   time.Time
	answer chan message
	// cancel is the line that cancelled the call, if any.
	cancel string
	// offset is the highest that the adapter's clock may have had during the call.
	offset time.Duration
}

// exchange sends a request and waits for its answer. It passes a cancellation on.
func (p *program) exchange(req wire.Request, limit time.Duration, cancelled <-chan struct{}) (message, error) {
	c := p.begin(req)
	due := p.running.elapsed() + limit
	for left := limit; left > 0; left = due - p.running.elapsed() {
		select {
		case answer := <-c.answer:
			return answer, nil
		case <-p.ended:
			return p.result(c)
		case <-cancelled:
			cancelled = nil
			p.cancel(c)
		case <-time.After(max(left, minRecheck)):
		}
	}
	if len(c.answer) == 0 {
		p.giveUp(c, limit.Round(time.Millisecond))
	}
	return p.result(c)
}

func (p *program) begin(req wire.Request) *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	req.ID = p.lastID
	c := &call{Request: req, sent: time.Now(), answer: make(chan message, 1)}
	p.pending[c.ID] = c
	p.clock.begin(c, p.pending)
	c.line = p.send(req)
	return c
}

func (p *program) cancel(c *call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending[c.ID] != nil {
		c.cancel, p.lastCancelled = p.send(wire.Request{Event: wire.EventCancel, ID: c.ID}), c.ID
	}
}

// send writes lines in order, and in the background: an adapter that does not read
// must not block us. A failed write shows as an exit or a hang. It needs p.mu.
func (p *program) send(req wire.Request) string {
	line, _ := json.Marshal(req) // strings and integers cannot fail
	earlier, written := p.written, make(chan struct{})
	p.written = written
	go func() {
		<-earlier
		_, _ = io.WriteString(p.stdin, string(line)+"\n")
		close(written)
	}()
	return string(line)
}

// deliver hands an answer to its call, or says which rule it breaks.
func (p *program) deliver(m message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.pending[*m.ID]
	switch {
	case c != nil:
	case *m.ID == p.lastCancelled && p.lastCancelled != 0:
		return errors.New(`a cancelled call has one answer, and the "cancel" event has none`)
	case len(p.pending) == 0:
		return errors.New("it answered when nothing was asked")
	default:
		ids := strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(p.pending))), "[]")
		return fmt.Errorf(`the answer must have the request's "id", %s`, strings.ReplaceAll(ids, " ", " or "))
	}
	var err error
	if m.until, err = p.clock.end(c, m.Reply); err != nil {
		return err
	}
	if c.cancel != "" {
		p.pool.answersCancelled.Store(true)
	}
	delete(p.pending, c.ID)
	p.answered = true
	c.answer <- m
	return nil
}

// giveUp ends a program that has left a call unanswered, and blames the adapter or its lock.
func (p *program) giveUp(c *call, limit time.Duration) {
	p.mu.Lock()
	answered := p.answered
	p.mu.Unlock()
	broken := func(rule, asked string) {
		p.fail(func(log string) error {
			return &ProtocolError{reason: fmt.Sprintf("%s, and none came in %v", rule, limit), asked: asked, log: log}
		})
	}
	switch {
	case !answered:
		p.crash(fmt.Errorf("the adapter gave no answer in %v (is its standard output flushed after each line?)", limit), c.line)
	case c.Op == wire.OpClock:
		broken(`"clock" needs an answer`, c.line)
	case c.cancel != "" && !p.pool.answersCancelled.Load():
		broken("a cancelled call still needs an answer", c.line+"\n"+c.cancel)
	default:
		p.crash(fmt.Errorf("%w: no answer in %v", ErrHung, limit), c.line)
	}
}

// result prefers an answer that came just before the end.
func (p *program) result(c *call) (message, error) {
	select {
	case answer := <-c.answer:
		return answer, nil
	default:
		return message{}, p.err
	}
}

// unanswered is the line of each call in flight.
func (p *program) unanswered() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(p.pending)) {
		lines = append(lines, p.pending[id].line)
	}
	return strings.Join(lines, "\n")
}
