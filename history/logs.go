package history

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Log is one file of events.
type Log struct {
	Name string
	// Reader has its text. If it is nil, Name is opened.
	Reader io.Reader
}

// Options say how to read logs. Each is the flag of lockrig check that its comment names.
type Options struct {
	// Fields (--field) has, for a field of the format, the log's own name for it:
	// "ts", a path such as "ctx.lock", several such as "host,thread", or "" if it has none.
	Fields map[string]string
	// Verbs (--verb) has, for one of the log's words, its meaning: "acquire", "fail",
	// "acquire:fail" or "ignore". A * in the word stands for any text.
	Verbs map[string]string
	// Unit (--time-unit) is that of times that are numbers, in a log whose header states none.
	Unit time.Duration
	// Zone (--time-zone) is that of dates that state none.
	Zone *time.Location
	// TTL (--ttl) and Skew (--skew) replace the header's, unless they are nil.
	TTL, Skew *time.Duration
	// Reentrant (--reentrant) says that a process may be granted a lock that it holds.
	Reentrant bool
	// Permits (--permits), unless it is zero, replaces the header's.
	Permits int
}

// A Recording is a history, and what its logs leave in doubt.
type Recording struct {
	*History
	// OneClock says that times from several logs were compared although no skew was stated.
	OneClock bool
	// Instant says that calls have no duration although no skew was stated. They were
	// probably logged afterwards, which makes a handover look like an overlap.
	Instant bool
	// AssumesExtends says that an extend with no outcome was taken for a success.
	AssumesExtends bool
	// Suspect is a possible mistake in recording that can make a finding but cannot hide one, or nil.
	Suspect error
}

// ReadLogs reads logs as one history, in order of time. Beside what [Read]
// refuses, it refuses a recording that looks mistaken, and says what would mend it.
func ReadLogs(logs []Log, options Options) (Recording, error) {
	b, err := newBuilder(options)
	if err != nil {
		return Recording{}, err
	}
	if err := b.readAll(logs); err != nil {
		return Recording{}, err
	}
	h, r := b.history()
	if len(r.mistakes) > 0 {
		return Recording{}, mistaken(r.mistakes)
	}
	h.Notes = append(h.Notes, r.notes...)
	unstated := options.Skew == nil && b.header.Skew == 0
	return Recording{
		History: h, OneClock: unstated && len(b.segments) > 1, Instant: unstated && r.instant,
		AssumesExtends: b.slips.assumedExtend, Suspect: mistaken(r.suspicions),
	}, nil
}

func mistaken(causes []string) error {
	if len(causes) == 0 {
		return nil
	}
	return errors.New("no verdict, since the recording looks mistaken:\n  - " + strings.Join(causes, "\n  - "))
}

// An input is a log that is open.
type input struct {
	name  string
	text  *bufio.Reader
	start time.Duration
}

// peekSize is how much of a log is searched for its first time.
const peekSize = 64 << 10

// readAll takes the logs in order of their first times, so that a rotated log goes on from the one before.
func (b *builder) readAll(logs []Log) error {
	inputs := make([]input, len(logs))
	for i, log := range logs {
		if log.Reader == nil {
			file, err := open(log.Name)
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			log.Reader = file
		}
		inputs[i] = input{name: log.Name, text: bufio.NewReaderSize(log.Reader, peekSize)}
		if len(logs) > 1 {
			inputs[i].start = b.firstTime(inputs[i])
		}
	}
	slices.SortStableFunc(inputs, func(x, y input) int { return cmp.Compare(x.start, y.start) })
	b.several = len(logs) > 1
	for _, in := range inputs {
		if err := b.read(in); err != nil {
			return err
		}
	}
	if b.values == 0 {
		return errors.New("the files have no header and no events")
	}
	return nil
}

// firstTime leaves any error to the reading proper.
func (b *builder) firstTime(in input) time.Duration {
	start, _ := in.text.Peek(peekSize)
	var first batch
	_ = newScanner(bytes.NewReader(start), b.mapping, in.name).fill(&first)
	c := clock{unit: b.options.Unit, zone: b.options.Zone}
	for i := range first.objects {
		o := &first.objects[i]
		if o.raw[fieldVersion] != nil {
			line, _ := parseHeader(o.header(), o.raw[fieldVersion])
			c.unit = cmp.Or(Units[line.TimeUnit], c.unit)
		}
		for _, f := range [...]field{fieldTime, fieldEnd, fieldStart} {
			if t, err := c.read(o.raw[f]); err == nil {
				return t
			}
		}
	}
	return math.MaxInt64
}

func (b *builder) read(in input) error {
	if err := otherFormat(in.text); err != nil {
		return fmt.Errorf("%s:1: %w", in.name, err)
	}
	b.beginSegment(in.name)
	before := b.values
	line, err := feed(newScanner(in.text, b.mapping, in.name), b)
	switch {
	case err == io.EOF && b.values == before && b.several:
		b.notes = append(b.notes, in.name+" is empty")
	case err == io.EOF && b.values == before:
		return fmt.Errorf("%s:1: the file has no header and no events", in.name)
	case err == errCut && b.values > before:
		b.notes = append(b.notes, fmt.Sprintf("%s is cut short, so the history is read up to there", b.place(line)))
	case err != io.EOF:
		return fmt.Errorf("%s:%d: %w", in.name, line, err)
	}
	return nil
}

var captureStart = regexp.MustCompile(`^(OK\r?\n|\d+\.\d{6} \[\d)`)

// otherFormat names what people give in place of JSON.
func otherFormat(text *bufio.Reader) error {
	start, err := text.Peek(len("1700000000.000001 [0"))
	switch {
	case err != nil && err != io.EOF:
		return err
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return errors.New("the file is compressed with gzip: unpack it first, as in gunzip < FILE | lockrig check -")
	case captureStart.Match(start):
		return errors.New("this looks like a capture of Redis's MONITOR: use lockrig audit")
	}
	return nil
}

// sortByTime keeps the order of events with equal times, and reports whether there are any
// from different processes. It sorts indexes, because events are large.
func sortByTime(events []Event) (ties bool) {
	type entry struct {
		time time.Duration
		from int
	}
	order := make([]entry, len(events))
	for i := range events {
		order[i] = entry{events[i].Time, i}
	}
	slices.SortFunc(order, func(a, b entry) int { return cmp.Or(cmp.Compare(a.time, b.time), a.from-b.from) })
	for start := range order {
		first, to := events[start], start
		for order[to].from != start && order[to].from != to {
			from := order[to].from
			events[to], order[to].from, to = events[from], to, from
		}
		events[to], order[to].from = first, to
		ties = ties || start > 0 && events[start].Time == events[start-1].Time && events[start].Process != events[start-1].Process
	}
	return ties
}
