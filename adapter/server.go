package adapter

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/lockrig/lockrig/internal/subject/wire"
	"github.com/lockrig/lockrig/lock"
)

// A server reads requests, and has a goroutine for each thread that they name.
type server struct {
	name    string
	factory lock.Factory
	can     []Ability

	run     *run // nil until an init has succeeded
	threads map[string]chan func(lock.Locker)
	working sync.WaitGroup
	cancels sync.Map // context.CancelFunc by the id of an unanswered call

	mu  sync.Mutex
	out *json.Encoder
}

func (s *server) serve(in io.Reader) error {
	defer s.endRun()
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var req wire.Request
		if err := json.Unmarshal(lines.Bytes(), &req); err != nil {
			return fmt.Errorf("reading a request: %w", err)
		}
		s.dispatch(req)
	}
	return lines.Err()
}

func (s *server) dispatch(req wire.Request) {
	switch {
	case req.Event != "":
		if cancel, ok := s.cancels.Load(req.ID); ok && req.Event == wire.EventCancel {
			cancel.(context.CancelFunc)()
		}
	case req.Op == wire.OpInit:
		stated, err := s.beginRun(req)
		s.answer(req, stated, err)
	case s.run == nil:
		s.answer(req, wire.Reply{}, errors.New("init must come first"))
	case req.Op == wire.OpClock && req.OffsetMs != nil:
		s.run.offset.Store(*req.OffsetMs * int64(time.Millisecond))
		s.answer(req, wire.Reply{}, nil)
	default:
		// The context outlives the call, since some locks tie the lease to it.
		ctx, cancel := context.WithCancel(s.run.ctx)
		s.cancels.Store(req.ID, cancel)
		s.thread(req.Thread) <- func(locker lock.Locker) {
			stated, err := s.call(ctx, locker, req)
			s.cancels.Delete(req.ID)
			s.answer(req, stated, err)
		}
	}
}

func (s *server) thread(name string) chan<- func(lock.Locker) {
	if s.threads[name] == nil {
		calls := make(chan func(lock.Locker))
		s.threads[name] = calls
		s.working.Go(func() {
			locker := s.run.lockerOf(name)
			for call := range calls {
				call(locker)
			}
		})
	}
	return s.threads[name]
}

// send drops an error: lockrig is gone then, and the input ends too.
func (s *server) send(line wire.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.out.Encode(line)
}

func (s *server) answer(req wire.Request, stated wire.Reply, err error) {
	switch {
	case err == nil:
		stated.Result = wire.OK
	case errors.Is(err, lock.ErrBusy), errors.Is(err, lock.ErrNotHeld):
		stated = wire.Reply{Result: wire.Refused}
	default:
		stated = wire.Reply{Result: wire.Unknown, Error: err.Error()}
	}
	stated.ID = &req.ID
	s.send(stated)
}

func (s *server) call(ctx context.Context, locker lock.Locker, req wire.Request) (wire.Reply, error) {
	switch req.Op {
	case wire.OpAcquire:
		lease, err := s.run.acquire(ctx, locker, req)
		if err != nil {
			return wire.Reply{}, err
		}
		if watcher, ok := lease.(lock.Watcher); ok && slices.Contains(s.can, Lost) {
			go s.announceLoss(s.run, watcher, req.Lease)
		}
		return statedBy(lease), nil
	case wire.OpExtend:
		return s.run.extend(ctx, req.Lease)
	case wire.OpRelease:
		return wire.Reply{}, s.run.release(ctx, req.Lease)
	}
	return wire.Reply{}, fmt.Errorf("no such op: %q", req.Op)
}

func (s *server) beginRun(req wire.Request) (answer wire.Reply, err error) {
	s.endRun()
	if req.Protocol != wire.Version {
		return answer, fmt.Errorf("this adapter speaks protocol %d, not %d", wire.Version, req.Protocol)
	}
	if s.run, err = newRun(s.factory, req); err != nil {
		return answer, err
	}
	answer = wire.Reply{Name: s.name, Can: []string{}}
	for _, ability := range s.can {
		answer.Can = append(answer.Can, string(ability))
	}
	s.run.describe(&answer)
	return answer, nil
}

// endRun first lets the calls in flight finish.
func (s *server) endRun() {
	for _, calls := range s.threads {
		close(calls)
	}
	s.working.Wait()
	s.threads = map[string]chan func(lock.Locker){}
	if s.run != nil {
		s.run.end()
		s.run = nil
	}
}

func (s *server) announceLoss(r *run, watcher lock.Watcher, id string) {
	select {
	case <-watcher.Lost():
		if r.ctx.Err() == nil { // closing a locker may end its leases
			s.send(wire.Reply{Event: wire.EventLost, Lease: id})
		}
	case <-r.ctx.Done():
	}
}
