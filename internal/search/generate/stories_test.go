package generate

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/rig/client"
	"github.com/lockrig/lockrig/internal/scenario"
)

func TestStoriesAreValidAndFewMeetEverySituation(t *testing.T) {
	for name, c := range map[string]struct {
		can  client.Abilities
		want string
	}{
		"come and gone": {
			client.Abilities{Extends: true, Waits: true, Threads: true},
			"[{A [acquire after B releases extend release]} {B [after A asks sleep 1.2ttl poll release]}]",
		},
		"a holder that renews has to be frozen": {
			client.Abilities{Renews: true},
			"[{A [acquire work 1ms after B asks release]} {B [after A asks sleep 1.2ttl poll after A releases release]}]",
		},
		"a second name": {client.Abilities{}, "{A [acquire acquire of seats "},
		"several names": {client.Abilities{Several: true, Extends: true}, "{B [after A asks acquire of tickets+seats"},
		"readers":       {client.Abilities{Kind: client.Kind{Shares: true, Reenters: true}, Extends: true}, "acquire shared reenter"},
		"permits":       {client.Abilities{Kind: client.Kind{Permits: 2}, Extends: true}, "{D [after"},
	} {
		p := &rig.Profile{Abilities: c.can, Keys: []rig.KeyPattern{{}}}
		cover, rest := Stories(p, scenario.Scenario{}, func(scenario.Scenario) bool { return true })
		var told string
		for _, story := range append(cover, rest...) {
			require.NoError(t, story.Validate(), name)
			told += fmt.Sprintln(story.Workload.Script)
		}
		t.Logf("%s: %d stories cover %d", name, len(cover), len(cover)+len(rest))
		assert.Contains(t, told, c.want, name)
		assert.Less(t, len(cover), 50, name)
		if name == "come and gone" {
			assert.Regexp(t, `\{A \[acquire after B releases extend[^{]*\{B \[after A asks sleep 1.2ttl poll release`, fmt.Sprint(cover))
		}
	}
}
