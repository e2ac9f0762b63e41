package history

import (
	"errors"
	"fmt"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// fill reads the fields that mean the same on every event.
func (r *record) fill(e *Event, m *mapping) error {
	e.Time = r.time(fieldTime)
	e.Key, e.Lease, e.Order, e.Error = r.text(fieldKey), r.text(fieldLease), r.text(fieldOrder), r.text(fieldError)
	e.TTL = r.duration(fieldTTL, m.ttlUnit, m.replaced[fieldTTL])
	e.Until, e.HasUntil = r.deadline(), r.has(fieldUntil)
	e.Fence, e.HasFence = r.integer(fieldFence), r.has(fieldFence)
	// Jepsen puts anything here, so only fillOutcome insists on a number.
	if kind := r.raw[fieldValue].Kind(); kind == '0' || kind == '"' {
		e.Value, _ = integer(r.raw[fieldValue])
	}
	return r.err
}

// missing says how to supply a field that an event lacks.
func (r *record) missing(f field) error {
	return fmt.Errorf("the event has no %s: if it has another name, give that with --field %[1]s=NAME%s", fieldNames[f], r.otherNames())
}

// outcome reads the field type, which may be true or false.
func (r *record) outcome(m *mapping) Type {
	if is, _ := m.meaning(r, fieldType); is.t != 0 {
		return is.t
	}
	t := Type(r.choice(fieldType, typeNames))
	if t == 0 {
		t = map[string]Type{"true": OK, "false": Fail}[keyword(r.text(fieldType))]
	}
	if t == 0 {
		r.reject(fieldType, fmt.Errorf("is not invoke, ok, fail or info: say which it means, as in --verb %s", shellescape.Quote(excerpt([]byte(r.text(fieldType)))+"=ok")))
	}
	return t
}

// span is when a call that has one line began and ended. Time is when the line was written: at the end, unless that is given.
func (r *record) span(m *mapping) (from, to time.Duration) {
	took := r.duration(fieldDuration, m.durationUnit, true)
	switch {
	case r.has(fieldStart) && r.has(fieldEnd):
		from, to = r.time(fieldStart), r.time(fieldEnd)
	case r.has(fieldStart) && (r.has(fieldDuration) || !r.has(fieldTime)):
		from = r.time(fieldStart)
		to = from + took
	case r.has(fieldStart):
		from, to = r.time(fieldStart), r.time(fieldTime)
	case r.has(fieldEnd) && r.has(fieldTime) && !r.has(fieldDuration):
		from, to = min(r.time(fieldTime), r.time(fieldEnd)), r.time(fieldEnd)
	case r.has(fieldEnd):
		to = r.time(fieldEnd)
		from = to - took
	default:
		to = r.time(fieldTime)
		from = to - took
	}
	switch {
	case r.err != nil:
	case took < 0 || took > maxTTL || from < -maxTime || to > maxTime:
		r.reject(fieldDuration, errRange)
	case from > to:
		r.reject(fieldStart, errors.New("is after the call's end"))
	}
	return from, to
}

func (r *record) hasSpan() bool { return r.has(fieldStart) || r.has(fieldEnd) || r.has(fieldDuration) }

// inherit gives a completion the fields that it left out.
func (r *record) inherit(e *Event, call invocation) error {
	if e.Key != "" && call.key != "" && e.Key != call.key {
		return fmt.Errorf("this %v is for key %q, but its invoke was for %q (%s)",
			e.Type, excerpt([]byte(e.Key)), excerpt([]byte(call.key)), oneAtATime)
	}
	if !r.has(fieldKey) {
		e.Key = call.key
	}
	if !r.has(fieldLease) {
		e.Lease = call.lease
	}
	if !r.has(fieldOrder) {
		e.Order = call.order
	}
	if !r.has(fieldTTL) {
		e.TTL = call.ttl
	}
	return nil
}

// fillOutcome reads the answers that the checker acts on.
func (r *record) fillOutcome(e *Event) error {
	switch {
	case e.F == Stock && e.Type == OK:
		if !r.has(fieldValue) {
			return errors.New("an ok of stock needs the value that it read")
		}
		e.Value = r.integer(fieldValue)
	case e.F == Buy && e.Type == Fail && e.Error != "busy" && e.Error != "sold-out":
		switch fold(e.Error) {
		case "soldout":
			e.Error = "sold-out"
		case "busy":
			e.Error = "busy"
		}
	}
	return r.err
}
