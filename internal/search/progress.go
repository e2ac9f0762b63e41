package search

import (
	"fmt"
	"time"

	"github.com/lockrig/lockrig/internal/result"
)

// Progress is how far a search has come.
type Progress struct {
	result.Stage
	// Failing counts the distinct findings so far that fail the lock.
	Failing int
	// Left is about how long the stage will still take, or zero if that is not known.
	Left time.Duration
}

func (p Progress) String() string {
	line := fmt.Sprintf("%s (%s) %d", p.Name, p.Engine, p.Runs)
	if p.Planned > 0 {
		line += fmt.Sprintf(" of %d", p.Planned)
	}
	if p.Left >= time.Second {
		line += fmt.Sprintf(", about %s left", p.Left.Round(time.Second))
	}
	if p.Failing > 0 {
		line += ", and it fails"
	}
	return line
}

// fewestTimed is how many runs it takes to guess at the rest.
const fewestTimed = 10

// showProgress needs s.mu.
func (s *search) showProgress(stage result.Stage, began time.Time) {
	if s.Progress == nil {
		return
	}
	p := Progress{Stage: stage, Failing: s.countFailing()}
	if stage.Runs >= fewestTimed && stage.Planned > stage.Runs {
		p.Left = time.Since(began) * time.Duration(stage.Planned-stage.Runs) / time.Duration(stage.Runs)
	}
	s.Progress(p)
}
