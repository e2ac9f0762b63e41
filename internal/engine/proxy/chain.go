package proxy

import (
	"context"
	"slices"
	"sync"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
)

const chainType = "lockrig_weather"

// toxicChain is a custom toxic that sits for good on one direction of an embedded
// proxy, and runs toxiproxy's own toxics inside itself.
//
// toxiproxy can chain toxics too, but nothing drains its chain once a toxic has
// closed it or the receiver has left. With bytes in flight that strands
// goroutines, and the next change to the chain can stall for seconds or for
// good. Here every stage reads its input to the end, and no change waits for a connection.
type toxicChain struct {
	mu      sync.Mutex
	toxics  []*activeToxic  // oldest first
	added   int             // how many toxics there have been
	changed chan struct{}   // closed and replaced with each new toxic
	up      context.Context // ends when the link goes down
	cut     context.CancelFunc
}

// An activeToxic is one toxic, from being added until being removed.
type activeToxic struct {
	number int
	toxic  *toxics.ToxicWrapper
	active context.Context
}

func (w *toxicChain) add(toxic *toxics.ToxicWrapper) (remove func()) {
	active, end := context.WithCancel(context.Background())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.added++
	s := &activeToxic{number: w.added, toxic: toxic, active: active}
	w.toxics = append(w.toxics, s)
	close(w.changed)
	w.changed = make(chan struct{})
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.toxics = slices.DeleteFunc(w.toxics, func(other *activeToxic) bool { return other == s })
		end()
	}
}

func (w *toxicChain) setDown(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case down:
		w.cut()
	case w.up == nil || w.up.Err() != nil:
		w.up, w.cut = context.WithCancel(context.Background())
	}
}

// Pipe carries one direction of one connection. Nothing interrupts it, since
// toxiproxy's chain never changes.
func (w *toxicChain) Pipe(stub *toxics.ToxicStub) {
	w.mu.Lock()
	up := w.up
	w.mu.Unlock()
	last := make(chan *stream.StreamChunk)
	go deliver(up, last, stub)

	c := chain{up: up, first: last}
	defer func() { close(c.first) }()
	changed := c.catchUp(w)
	for {
		select {
		case <-changed:
			changed = c.catchUp(w)
		case chunk := <-stub.Input:
			if chunk == nil {
				return
			}
			changed = c.catchUp(w)
			c.awaitRemoved()
			c.first <- chunk
		}
	}
}

// deliver hands the chain's output back to toxiproxy while the link is up.
func deliver(up context.Context, last <-chan *stream.StreamChunk, stub *toxics.ToxicStub) {
	for deliverOne(up, last, stub) {
	}
	stub.Close()
	for range last {
	}
}

func deliverOne(up context.Context, last <-chan *stream.StreamChunk, stub *toxics.ToxicStub) bool {
	select {
	case chunk := <-last:
		if chunk == nil || up.Err() != nil {
			return false
		}
		select {
		case stub.Output <- chunk:
			return true
		case <-up.Done():
		}
	case <-up.Done():
	}
	return false
}

// A chain is the stages that one connection's bytes pass. New ones go in
// front, so that they disturb no bytes that an older one holds.
type chain struct {
	up      context.Context
	first   chan *stream.StreamChunk
	newest  int // the number of the last toxic applied
	running []stage
}

type stage struct {
	*activeToxic
	stopped chan struct{} // closed when the toxic no longer sees bytes
}

// catchUp applies the toxics that are new, and returns the signal for the next.
func (c *chain) catchUp(w *toxicChain) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.toxics {
		if s.number > c.newest {
			input := make(chan *stream.StreamChunk, s.toxic.BufferSize)
			next := stage{s, make(chan struct{})}
			go next.run(c.up, toxics.NewToxicStub(input, c.first))
			c.first, c.newest, c.running = input, s.number, append(c.running, next)
		}
	}
	return w.changed
}

// awaitRemoved keeps bytes sent after a toxic's removal from meeting it.
func (c *chain) awaitRemoved() {
	c.running = slices.DeleteFunc(c.running, func(s stage) bool {
		if s.active.Err() == nil {
			return false
		}
		<-s.stopped
		return true
	})
}

func (s stage) run(up context.Context, stub *toxics.ToxicStub) {
	interrupt := sync.OnceFunc(func() { close(stub.Interrupt) })
	defer context.AfterFunc(s.active, interrupt)()
	defer context.AfterFunc(up, interrupt)()

	toxic := s.toxic.Toxic
	if stateful, ok := toxic.(toxics.StatefulToxic); ok {
		stub.State = stateful.NewState()
	}
	toxic.Pipe(stub)
	if cleanup, ok := toxic.(toxics.CleanupToxic); ok {
		cleanup.Cleanup(stub)
	}
	close(s.stopped)

	for chunk := range stub.Input {
		if !stub.Closed() {
			stub.Output <- chunk
		}
	}
	stub.Close()
}
