package report

import "github.com/lockrig/lockrig/history"

// kindWords tell the invoke and the success of an acquire or a release, where the lock is not a plain mutex.
func (t *trace) kindWords(event int, words string) string {
	e := &t.Events[event]
	if e.F != history.Acquire && e.F != history.Release || e.Type != history.Invoke && e.Type != history.OK {
		return words
	}
	var choices [4]string
	switch shared, inner := t.modeOf(event); {
	case inner:
		choices = [4]string{"asks to re-enter", "re-enters", "starts to release its inner hold", "releases its inner hold"}
	case shared:
		choices = [4]string{"asks to read", "acquires as a reader", "starts to release", "releases"}
	case t.Header.ReadWrite:
		choices = [4]string{"asks to write", "acquires as a writer", "starts to release", "releases"}
	case t.Header.Permits > 1:
		choices = [4]string{"asks for a permit", "takes a permit", "starts to give its permit back", "gives its permit back"}
	default:
		return words
	}
	pick := int(e.Type - history.Invoke)
	if e.F == history.Release {
		pick += 2
	}
	return choices[pick]
}

// modeOf says whether an event's call is a reader's, and whether it begins or ends an inner hold.
func (t *trace) modeOf(event int) (shared, inner bool) {
	shared = t.Events[event].Shared
	if t.callOf[event] == none {
		return shared, false
	}
	c := t.calls[t.callOf[event]]
	return shared || t.Events[c.invoke].Shared, t.innerCalls[c.invoke] || t.innerCalls[c.done]
}

// holdWords label a hold in a picture.
func (t *trace) holdWords(h hold) string {
	switch {
	case h.shared:
		return "reads"
	case t.Header.ReadWrite:
		return "writes"
	case t.Header.Permits > 1:
		return "has a permit"
	}
	return "holds"
}
