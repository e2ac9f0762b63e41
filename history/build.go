package history

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A builder turns the objects of one or more logs into a history.
type builder struct {
	options Options
	mapping *mapping
	// several says that there is more than one file.
	several bool

	record    record
	header    Header
	hasHeader bool
	// knowsModes says that a header's format has the field mode.
	knowsModes bool
	values     int
	segment    *segment
	segments   []*segment
	processes  map[string]*process
	open       openCalls
	spool      spool
	notes      []string
	// tick is the coarsest that any finished log writes its times to.
	tick time.Duration
	// unsorted says that an event is earlier than the one before, and namesakes that a process was renamed.
	unsorted, namesakes bool

	slips   slips
	strays  strays
	skipped skipped
}

func newBuilder(options Options) (*builder, error) {
	m, err := newMapping(options)
	if s := options.Skew; s != nil && (*s < 0 || *s > maxSkew) {
		err = errors.New("--skew must be between 0 and a day")
	}
	return &builder{
		options: options, mapping: m,
		record:    record{strings: new(stringTable)},
		spool:     spool{recent: new(stringTable)},
		processes: map[string]*process{},
		open:      openCalls{},
		strays:    strays{},
		skipped:   skipped{in: map[string]bool{}, known: map[string]bool{}},
	}, err
}

// own reports whether lockrig wrote the history.
func (b *builder) own() bool { return b.header.Engine != "" }

func (b *builder) skew() time.Duration { return *cmp.Or(b.options.Skew, &b.header.Skew) }

func (b *builder) history() (*History, review) {
	h := &History{Header: b.header, Events: b.spool.events(), Notes: append(b.notes, b.skipped.note()...)}
	h.Header.TTL, h.Header.Skew = *cmp.Or(b.options.TTL, &b.header.TTL), b.skew()
	h.Header.Permits, h.Header.Reentrant = cmp.Or(b.options.Permits, b.header.Permits), b.options.Reentrant || b.header.Reentrant
	if b.own() {
		return h, review{}
	}
	// Of two times that are written alike, either may be the earlier.
	tick := max(b.tick, b.record.clock.tick)
	if (b.unsorted || len(b.segments) > 1) && sortByTime(h.Events) {
		tick = max(tick, 1)
	}
	h.Header.Skew = min(h.Header.Skew+tick-tick/1000, maxSkew)
	return h, b.review(h, tick)
}

// addAll leaves b.record at the object that it refuses.
func (b *builder) addAll(objects []object) error {
	for i := range objects {
		b.record.object = &objects[i]
		if err := b.add(); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) add() error {
	r := &b.record
	b.values++
	if r.has(fieldVersion) && (!r.has(fieldProcess) || b.mapping.active() && !r.has(fieldF)) {
		return b.addHeader(r.header())
	}
	process := r.text(fieldProcess)
	switch {
	case strings.EqualFold(strings.TrimPrefix(process, ":"), Nemesis):
		return b.addHarnessEvent()
	case r.has(fieldProcess) || b.mapping.active():
		return b.addClientEvent(process)
	case b.values == 1:
		return fmt.Errorf(`this is neither an event, which has a process, nor a header, which has "lockrig":1. `+
			"For a log of your own, name its fields with --field time=NAME --field process=NAME --field f=NAME --field key=NAME%s", r.otherNames())
	}
	return r.missing(fieldProcess)
}

// addHeader also takes those of later logs, which may differ in their lease and their unit.
func (b *builder) addHeader(object []byte) error {
	line, err := parseHeader(object, b.record.raw[fieldVersion])
	if err != nil {
		return err
	}
	h := line.header()
	switch {
	case b.values > 1 && (b.own() || h.Engine != ""):
		return errors.New("a header can only come first in a history that lockrig wrote: check each run by itself")
	case !b.hasHeader:
		h.ReadWrite = b.header.ReadWrite
		b.header, b.hasHeader = h, true
	case max(h.Nodes, 1) != max(b.header.Nodes, 1) || h.Stock != nil && b.header.Stock != nil && *h.Stock != *b.header.Stock:
		return errors.New("this header's nodes or stock differ from the first one's: are these logs of one system?")
	}
	b.header.TTL, b.header.Skew, b.header.Stock = cmp.Or(b.header.TTL, h.TTL), max(b.header.Skew, h.Skew), cmp.Or(b.header.Stock, h.Stock)
	if err := b.declare(line); err != nil {
		return err
	}
	if b.segment.begun {
		b.beginSegment(b.segment.file)
	}
	b.segment.ttl, b.record.clock.unit = h.TTL, cmp.Or(Units[line.TimeUnit], b.options.Unit)
	if name, found := strayTTL(object); found && h.TTL == 0 {
		b.slips.headerTTL = name
	}
	return nil
}

// addHarnessEvent ignores another tool's nemesis, even one that has a "heal"
// or a "fault" of its own: lockrig's come after a header, and with their detail.
func (b *builder) addHarnessEvent() error {
	r := &b.record
	e := Event{Process: Nemesis, F: Op(r.choice(fieldF, opNames))}
	if !b.hasHeader || !e.F.IsHarness() || e.F.hasDetail() && r.raw[fieldDetail].Kind() != '{' {
		return nil
	}
	for _, f := range [...]field{fieldType, fieldTime} {
		if !r.has(f) {
			return fmt.Errorf("the event has no %s", fieldNames[f])
		}
	}
	e.Type = r.outcome(b.mapping)
	if err := r.fill(&e, b.mapping); err != nil {
		return err
	}
	if r.raw[fieldDetail].Kind() == '{' {
		e.Detail = new(Detail)
		if err := unmarshal(r.raw[fieldDetail], e.Detail); err != nil {
			return fmt.Errorf("detail: %w", err)
		}
	}
	return b.append(b.process(Nemesis, e.Time), &e)
}

func (b *builder) addClientEvent(name string) error {
	r, m := &b.record, b.mapping
	is, mapped := m.meaning(r, fieldF)
	if !mapped {
		is.f = Op(r.choice(fieldF, opNames))
	}
	switch {
	case mapped && is == meaning{}:
		return nil
	case r.has(fieldF) && !mapped && (is.f == 0 || is.f.IsHarness()):
		return b.skip(name, r.text(fieldF))
	case !r.has(fieldF) && m.active() && (m.replaced[fieldF] || !r.has(fieldType)):
		return nil
	case !r.has(fieldProcess):
		return r.missing(fieldProcess)
	case !r.has(fieldF) && !r.has(fieldType):
		return r.missing(fieldF)
	}
	e := Event{F: is.f, Type: is.t}
	if err := b.fillClientEvent(&e); err != nil {
		return err
	}
	if b.skipped.completes(name, &e) {
		return nil
	}
	p := b.process(name, e.Time)
	e.Process = p.name
	oneLine := e.F.IsCall() && e.Type != Invoke && b.open.idle(p.name, e.F) && (!p.invoked[e.F] || r.hasSpan())
	if e.F == Acquire && (oneLine || e.Type == Invoke) && b.segment.ttl != b.header.TTL && b.options.TTL == nil {
		e.TTL = cmp.Or(e.TTL, b.segment.ttl)
	}
	if oneLine {
		if err := b.addInvoke(p, &e); err != nil {
			return err
		}
	} else if e.Type == Invoke {
		p.invoked[e.F] = true
	}
	if err := b.pair(&e); err != nil {
		return err
	}
	if err := r.fillOutcome(&e); err != nil {
		return err
	}
	if !b.own() {
		b.slips.see(&e, b.place(r.line), b.segment.first)
		b.examine(&e, oneLine, is.t == 0 && !r.has(fieldType))
	}
	return b.append(p, &e)
}

func (b *builder) fillClientEvent(e *Event) error {
	r := &b.record
	switch {
	case e.Type != 0:
	case r.has(fieldType):
		e.Type = r.outcome(b.mapping)
	case b.own():
		return r.missing(fieldType)
	case e.F.class() == classSignal || r.text(fieldError) != "" || e.F == Release: // a release is logged whatever came of it
		e.Type = Info
	default:
		e.Type, b.slips.assumedExtend = OK, b.slips.assumedExtend || e.F == Extend
	}
	if err := r.fill(e, b.mapping); err != nil {
		return err
	}
	switch {
	case r.has(fieldTime):
	case r.has(fieldStart) || r.has(fieldEnd):
		_, e.Time = r.span(b.mapping)
	default:
		return r.missing(fieldTime)
	}
	if e.TTL < 0 || e.TTL > maxTTL {
		r.reject(fieldTTL, errRange)
	}
	b.readMode(e)
	return r.err
}

// addInvoke begins a call that has only the line of its completion.
func (b *builder) addInvoke(p *process, e *Event) error {
	invoke := Event{Process: e.Process, Type: Invoke, F: e.F, Key: e.Key, Lease: e.Lease, Order: e.Order, TTL: e.TTL, Shared: e.Shared}
	if invoke.Time, e.Time = b.record.span(b.mapping); b.record.err != nil {
		return b.record.err
	}
	b.slips.oneLine, b.slips.timeless = true, b.slips.timeless || !b.record.hasSpan() && e.F.IsLockCall()
	b.slips.see(&invoke, b.place(b.record.line), 0)
	b.open.invoke(&invoke)
	return b.append(p, &invoke)
}

// pair opens a call, or closes one and fills in what its completion left out.
func (b *builder) pair(e *Event) error {
	switch {
	case e.F.class() == classSignal:
		if e.Type != Info {
			return fmt.Errorf("%v is a single event with type info, not %v", e.F, e.Type)
		}
		return nil
	case e.Type == Invoke && e.F == 0:
		return errors.New("the invoke has no f: if it has another name, give that with --field f=NAME" + b.record.otherNames())
	case e.Type == Invoke:
		b.open.invoke(e)
		return nil
	case e.F == 0:
		if e.F = b.open.innermost(e.Process); e.F == 0 {
			return fmt.Errorf("process %q has no call in flight: this %v has no invoke (%s)", excerpt([]byte(e.Process)), e.Type, oneAtATime)
		}
	}
	call, found := b.open.complete(e)
	if !found {
		return fmt.Errorf("process %q has no %v in flight: this %v has no invoke (%s)", excerpt([]byte(e.Process)), e.F, e.Type, oneAtATime)
	}
	return b.record.inherit(e, call)
}

const oneAtATime = "a process makes one call at a time: tell threads apart as in --field process=host,thread"

func (b *builder) append(p *process, e *Event) error {
	if b.spool.count == maxEvents {
		return errTooMany
	}
	b.order(p, e)
	b.spool.add(e)
	return nil
}
