package history

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// The limits of a file. The JSON decoder adds one of 10,000 levels of nesting.
const (
	maxFileBytes = 4 << 30
	maxLineBytes = 4 << 20
	maxEvents    = 20_000_000
	maxNodes     = 1000
	// A time plus a TTL, or less another time, has to fit 64 bits.
	maxTime = 1<<62 - 1
	maxTTL  = 100 * 365 * 24 * time.Hour
	maxSkew = 24 * time.Hour
)

var (
	errFileSize = fmt.Errorf("the file is larger than the limit of %d GiB", maxFileBytes>>30)
	errLineSize = fmt.Errorf("the event is larger than the limit of %d MiB", maxLineBytes>>20)
	errTooMany  = fmt.Errorf("the history has more than the limit of %d events", maxEvents)
)

// ReadFile is [Read] of the file at path.
func ReadFile(path string) (*History, error) { return Read(nil, path) }

// Read parses a history, as JSON Lines or as one array, and puts the events of
// different processes in order of time. Completions inherit the Key, Lease,
// Order and TTL of their invokes; a Lease that was left out stays empty. An
// error reads "name:line: cause". A file that ends in the middle of an event is
// read up to there, with a note. A recording that looks mistaken also gets only
// a note: use [ReadLogs], which refuses it, for one that lockrig did not write.
func Read(r io.Reader, name string) (*History, error) {
	b, err := newBuilder(Options{})
	if err == nil {
		err = b.readAll([]Log{{name, r}})
	}
	if err != nil {
		return nil, err
	}
	h, review := b.history()
	h.Notes = slices.Concat(review.mistakes, h.Notes, review.suspicions, review.notes)
	return h, nil
}

func open(path string) (*os.File, error) {
	switch info, err := os.Stat(path); {
	case err != nil: // Open words it better
	case info.IsDir():
		return nil, fmt.Errorf("%s: this is a folder, not a history file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s: %w", path, errFileSize)
	}
	return os.Open(path)
}

// feed scans on this goroutine and builds on another, which takes about half
// the work. It returns the error that comes first in the file, and its line.
func feed(in *scanner, b *builder) (line int, err error) {
	const batches = 4
	full, empty := make(chan *batch, batches), make(chan *batch, batches)
	for range batches {
		empty <- new(batch)
	}
	var refused error
	go func() {
		defer close(empty)
		for next := range full {
			if refused = b.addAll(next.objects); refused != nil {
				return
			}
			empty <- next
		}
	}()
	for next := range empty {
		if err != nil {
			continue
		}
		err = in.fill(next)
		full <- next
		if err != nil {
			close(full)
		}
	}
	if refused != nil {
		return b.record.line, refused
	}
	return in.line, err
}
