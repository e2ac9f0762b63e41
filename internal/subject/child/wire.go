package child

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	protocolVersion = 1
	maxLine         = 64 << 10
	maxTTL          = 24 * time.Hour
	// A deadline further than this from now is in the wrong unit, or on another clock.
	maxDeadlineDistance = 365 * 24 * time.Hour
)

const (
	resultOK      = "ok"
	resultRefused = "refused"
	resultUnknown = "unknown"
)

type request struct {
	ID       int64    `json:"id"`
	Op       string   `json:"op"`
	Protocol int      `json:"protocol,omitempty"`
	Nodes    []string `json:"nodes,omitempty"`
	TTLMs    int64    `json:"ttl_ms,omitempty"`
	Name     *string  `json:"name,omitempty"`
	Lease    string   `json:"lease,omitempty"`
	WaitMs   *int64   `json:"wait_ms,omitempty"`
}

// A message is one line from an adapter: an answer, or an event. Times are
// floats because most languages' clocks give fractions of a millisecond.
type message struct {
	ID      *int64   `json:"id"`
	Result  string   `json:"result"`
	Error   string   `json:"error"`
	Name    string   `json:"name"`
	Can     []string `json:"can"`
	TTLMs   *float64 `json:"ttl_ms"`
	UntilMs *float64 `json:"until_ms"`
	Fence   *int64   `json:"fence"`
	Event   string   `json:"event"`
	Lease   string   `json:"lease"`

	line  string
	until time.Time
}

// parse reads a line that has just arrived. Its error says what is wrong with the line.
func parse(line string) (message, error) {
	m := message{line: line}
	if err := json.Unmarshal([]byte(line), &m); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return m, fmt.Errorf("%q has the wrong type", wrong.Field)
		}
		return m, errors.New("standard output is only for answers, one JSON object a line; log to standard error")
	}
	switch {
	case m.ID == nil && m.Event == "lost" && m.Lease != "":
		return m, nil
	case m.ID == nil:
		return m, errors.New(`it is neither an answer with an "id" nor a "lost" event with a "lease"`)
	case m.Result != resultOK && m.Result != resultRefused && m.Result != resultUnknown:
		return m, errors.New(`"result" must be "ok", "refused" or "unknown"`)
	case m.Result != resultOK:
		return m, nil
	case m.TTLMs != nil && (*m.TTLMs < 1 || *m.TTLMs > float64(maxTTL.Milliseconds())):
		return m, errors.New(`"ttl_ms" must be between a millisecond and a day`)
	case m.UntilMs == nil:
		return m, nil
	case math.Abs(*m.UntilMs-float64(time.Now().UnixMilli())) > float64(maxDeadlineDistance.Milliseconds()):
		return m, errors.New(`"until_ms" must be Unix time in milliseconds`)
	}
	m.until = onMonotonicClock(time.UnixMilli(int64(*m.UntilMs)))
	return m, nil
}

// onMonotonicClock gives a wall-clock time a monotonic reading. time.Now reads
// the wall clock first, so a stall inside a single call would move the result
// later, and lengthen a lock's promise. With two calls a stall only shortens it.
func onMonotonicClock(wall time.Time) time.Time {
	base := time.Now()
	return base.Add(time.Until(wall))
}

// outcome turns an answer into the error of a lock call.
func (m message) outcome(refusal error) error {
	switch {
	case m.Result == resultOK:
		return nil
	case m.Result == resultRefused:
		return refusal
	case m.Error == "":
		return errors.New("the lock did not say what happened")
	}
	return errors.New(printable(m.Error))
}

// milliseconds rounds up, so that a short wait does not become no wait.
func milliseconds(d time.Duration) int64 {
	return (max(d, 0) + time.Millisecond - 1).Milliseconds()
}
