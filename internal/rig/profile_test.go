package rig

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/nemesis"
)

func TestOnlyAGrantShowsWhatAnAcquireSends(t *testing.T) {
	type attempt struct {
		lease    string
		commands int
		outcome  history.Type
	}
	for name, c := range map[string]struct {
		attempts []attempt
		commands int
		sure     bool
	}{
		"two grants":                 {[]attempt{{"A1", 2, history.OK}, {"A2", 2, history.OK}}, 2, true},
		"a refusal last":             {[]attempt{{"A1", 2, history.OK}, {"A2", 1, history.Fail}}, 2, true},
		"an error, and then grants":  {[]attempt{{"A1", 3, history.Info}, {"A2", 2, history.OK}, {"A3", 2, history.OK}}, 2, true},
		"an error that left its key": {[]attempt{{"A1", 2, history.Info}, {"A2", 1, history.Fail}}, 0, false},
		"a lock that always says no": {[]attempt{{"A1", 1, history.Fail}}, 0, true},
	} {
		var h history.History
		for _, a := range c.attempts {
			for i := range a.commands {
				detail := &history.Detail{Node: 1, Call: string(nemesis.Acquire), Position: i + 1}
				h.Events = append(h.Events, history.Event{F: history.Command, Type: history.OK, Lease: a.lease, Detail: detail})
			}
			h.Events = append(h.Events, history.Event{F: history.Acquire, Type: a.outcome, Lease: a.lease})
		}
		profile, sure := Learn(&Recording{History: &h})
		assert.Equal(t, c.commands, profile.Commands[nemesis.Acquire], name)
		assert.Equal(t, c.sure, sure, name)
	}
}
