package child

import (
	"sync"
	"time"
)

// A stopwatch measures the time for which a process has been allowed to run.
type stopwatch struct {
	mu      sync.Mutex
	counted time.Duration
	since   time.Time // zero while stopped
}

func (s *stopwatch) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since.IsZero() {
		s.since = time.Now()
	}
}

func (s *stopwatch) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.since.IsZero() {
		s.counted += time.Since(s.since)
		s.since = time.Time{}
	}
}

func (s *stopwatch) elapsed() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since.IsZero() {
		return s.counted
	}
	return s.counted + time.Since(s.since)
}
