package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A builder turns a file's objects into a history.
type builder struct {
	record    record
	header    Header
	hasHeader bool
	values    int
	open      openCalls
	spool     spool
	slips     slips
	notes     []string

	skipped      int
	skippedNames []string
	// inSkipped are the processes whose latest event invoked a skipped operation.
	inSkipped map[string]bool
}

func newBuilder() *builder {
	return &builder{
		record:    record{strings: new(stringTable)},
		spool:     spool{recent: new(stringTable)},
		open:      openCalls{},
		inSkipped: map[string]bool{},
	}
}

func (b *builder) history() *History {
	if b.skipped > 0 {
		b.notes = append(b.notes, fmt.Sprintf("events skipped because lockrig does not know their f: %d (%s)",
			b.skipped, strings.Join(b.skippedNames, ", ")))
	}
	if b.header.Engine == "" { // not one of lockrig's own
		b.notes = append(b.notes, b.slips.notes(b.header.TTL)...)
	}
	return &History{Header: b.header, Events: b.spool.events(), Notes: b.notes}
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
	if r.has(fieldVersion) && !r.has(fieldProcess) {
		return b.addHeader(r.whole)
	}
	process := r.text(fieldProcess)
	switch {
	case !r.has(fieldProcess) && b.values == 1:
		return errors.New(`this is neither an event, which has a process, nor a header, which has "lockrig":1`)
	case !r.has(fieldProcess):
		return errors.New("the event has no process")
	case strings.EqualFold(strings.TrimPrefix(process, ":"), Nemesis):
		return b.addHarnessEvent()
	}
	return b.addClientEvent(process)
}

func (b *builder) addHeader(object []byte) (err error) {
	if b.values > 1 {
		return errors.New("a header can only come first: is this two histories in one file?")
	}
	b.hasHeader = true
	b.header, err = parseHeader(object, b.record.raw[fieldVersion])
	if name, found := strayTTL(object); found && b.header.TTL == 0 {
		b.notes = append(b.notes, fmt.Sprintf("the header's field %q is ignored: the lease is given as ttl_ms", excerpt([]byte(name))))
	}
	return err
}

// addHarnessEvent ignores another tool's nemesis, even one that has a "heal"
// or a "fault" of its own: lockrig's come after a header, and with their detail.
func (b *builder) addHarnessEvent() error {
	r := &b.record
	e := Event{Process: Nemesis, F: Op(r.choice(fieldF, opNames))}
	if !b.hasHeader || !e.F.IsHarness() || e.F.hasDetail() && r.raw[fieldDetail].Kind() != '{' {
		return nil
	}
	if err := r.fill(&e); err != nil {
		return err
	}
	if r.raw[fieldDetail].Kind() == '{' {
		e.Detail = new(Detail)
		if err := unmarshal(r.raw[fieldDetail], e.Detail); err != nil {
			return fmt.Errorf("detail: %w", err)
		}
	}
	return b.append(&e)
}

func (b *builder) addClientEvent(process string) error {
	r := &b.record
	e := Event{Process: process, F: Op(r.choice(fieldF, opNames))}
	if r.has(fieldF) && (e.F == 0 || e.F.IsHarness()) {
		return b.skip(process, r.text(fieldF))
	}
	if err := r.fill(&e); err != nil {
		return err
	}
	if e.TTL < 0 || e.TTL > maxTTL {
		r.reject(fieldTTL, errRange)
		return r.err
	}
	inSkipped := b.inSkipped[process]
	delete(b.inSkipped, process)
	if e.F == 0 && e.Type != Invoke && inSkipped {
		b.skipped++
		return nil
	}
	if err := b.pair(&e); err != nil {
		return err
	}
	if err := r.fillOutcome(&e); err != nil {
		return err
	}
	b.slips.see(&e, r.line)
	return b.append(&e)
}

// skip counts an event of some other workload.
func (b *builder) skip(process, f string) error {
	const namesShown = 5
	name := fmt.Sprintf("%q", excerpt([]byte(f)))
	if !slices.Contains(b.skippedNames, name) {
		if meant := lookalike(f); meant != 0 {
			return fmt.Errorf("f: %s is unknown: did you mean %q?", name, meant)
		}
		if len(b.skippedNames) < namesShown {
			b.skippedNames = append(b.skippedNames, name)
		}
	}
	b.skipped++
	if Type(b.record.choice(fieldType, typeNames)) == Invoke {
		b.inSkipped[process] = true
	} else {
		delete(b.inSkipped, process)
	}
	return nil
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
		return errors.New("the invoke has no f")
	case e.Type == Invoke:
		b.open.invoke(e)
		return nil
	case e.F == 0:
		if e.F = b.open.innermost(e.Process); e.F == 0 {
			return fmt.Errorf("process %q has no call in flight: this %v has no invoke", excerpt([]byte(e.Process)), e.Type)
		}
	}
	call, found := b.open.complete(e)
	if !found {
		return fmt.Errorf("process %q has no %v in flight: this %v has no invoke (a process makes one call at a time)",
			excerpt([]byte(e.Process)), e.F, e.Type)
	}
	return b.record.inherit(e, call)
}

func (b *builder) append(e *Event) error {
	if b.spool.count == maxEvents {
		return errTooMany
	}
	if b.spool.count > 0 {
		e.Time = max(e.Time, b.spool.last)
	}
	b.spool.add(e)
	return nil
}
