package nemesis_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/history"
	. "github.com/lockrig/lockrig/nemesis" //nolint:staticcheck // The tables read as a user's scenario does.
	"github.com/lockrig/lockrig/span"
)

func TestValidate(t *testing.T) {
	lease := span.TTLs(1)
	for complaint, f := range map[string]Fault{
		"":                          {Do: HoldRequest, Client: "A", Call: Release, Command: Last, Until: RivalGranted},
		`needs "do"`:                {Client: "A"},
		`did you mean "pause"`:      {Do: "paws", Client: "A"},
		`did you mean "release"`:    {Do: Crash, Client: "A", Call: "relase"},
		`unknown end "soon"`:        {Do: Pause, Client: "A", Until: "soon"},
		`crash needs a "client"`:    {Do: Crash},
		"who is the rival":          {Do: Partition, Until: RivalGranted},
		"work sends none":           {Do: DropReply, Client: "A", Call: Work},
		"an extend or a release":    {Do: Cancel, Client: "A", Call: Renew},
		`to go with "nth"`:          {Do: Crash, Client: "A", Nth: 2},
		"not both":                  {Do: Crash, Client: "A", Call: Work, At: lease},
		"is over at once":           {Do: Evict, For: lease},
		"a node below 1":            {Do: Evict, Node: []Node{0}},
		"cannot hit the store":      {Do: Restart, Node: []Node{history.Store}},
		"this call never reaches":   {Do: DropReply, Client: "A", Call: Write, Node: []Node{1}},
		`latency needs a "delay"`:   {Do: Latency},
		`bandwidth needs "bytes"`:   {Do: Bandwidth},
		`pause takes no "delay"`:    {Do: Pause, Client: "A", Delay: lease},
		`partition takes no "strea`: {Do: Partition, Stream: Downstream},
		`evict takes no "by"`:       {Do: Evict, By: lease},
		`needs "ahead" or "behind"`: {Do: ClientClock, Client: "A"},
		`"behind", not both`:        {Do: ClientClock, Client: "A", Ahead: lease, Behind: lease},
		`crash takes no "ahead"`:    {Do: Crash, Client: "A", Behind: lease},
		"of one line":               {Do: ErrorReply, Client: "A", Error: "ERR a\r\n+OK"},
	} {
		if err := f.Validate(); complaint == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, complaint)
		}
	}
}

func TestNodes(t *testing.T) {
	for name, c := range map[string]struct {
		fault Fault
		want  []int
	}{
		"all, unless named":           {Fault{Do: Partition}, []int{1, 2, 3}},
		"each named one once":         {Fault{Do: Partition, Node: []Node{3, 1, 3}}, []int{3, 1}},
		"the store, for a call to it": {Fault{Do: HoldRequest, Call: Write}, []int{history.Store}},
		"never the store's server":    {Fault{Do: Restart, Call: Write}, []int{1, 2, 3}},
	} {
		assert.Equal(t, c.want, c.fault.Nodes(3), name)
	}
}

func TestEveryKindHasWordsAndValidSamples(t *testing.T) {
	for _, kind := range Kinds() {
		assert.NotEmpty(t, kind.Traits().Words, kind)
		for _, f := range kind.Traits().Samples {
			f.Do, f.Client, f.Call = kind, "A", Acquire
			assert.NoError(t, f.Validate())
		}
	}
}

func TestAStormIsValidAndFixedByItsSeed(t *testing.T) {
	storm := Storm{Faults: 200, Over: span.TTLs(2), Kinds: append(Weather(), SlowClose, LimitData, ClockJump, Pause, HoldReply)}
	clients := []string{"A", "B"}
	faults := storm.Draw(1, clients, 3)
	require.Len(t, faults, 200)
	for _, f := range faults {
		require.NoError(t, f.Validate())
		require.LessOrEqual(t, f.At.TTLs, 2.0)
	}
	assert.Equal(t, faults, storm.Draw(1, clients, 3))
	assert.NotEqual(t, faults, storm.Draw(2, clients, 3))
}
