package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/search"
)

// A meter shows a search's progress: on a terminal as one line that changes, elsewhere as a line now and then.
type meter struct {
	w        io.Writer
	terminal bool
	every    time.Duration
	shown    time.Time
}

func newMeter(w io.Writer) *meter {
	m := &meter{w: w, every: 10 * time.Second, shown: time.Now()}
	if isTerminal(w) && os.Getenv("TERM") != "dumb" {
		m.terminal, m.every = true, 100*time.Millisecond
	}
	return m
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (m *meter) show(lock string, p search.Progress) {
	if time.Since(m.shown) < m.every {
		return
	}
	m.shown = time.Now()
	line := fmt.Sprintf("%s: %s", plain.Text(lock), p)
	if m.terminal {
		// With wrapping off, a narrow window cuts the line and does not scroll.
		_, _ = fmt.Fprintf(m.w, "\r\x1b[K\x1b[?7l%s\x1b[?7h", line)
	} else {
		_, _ = fmt.Fprintln(m.w, line)
	}
}

func (m *meter) clear() {
	if m.terminal {
		_, _ = fmt.Fprint(m.w, "\r\x1b[K")
	}
}
