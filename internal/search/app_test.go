package search

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/rig"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search/generate"
	"github.com/lockrig/lockrig/internal/subject/app"
)

func TestAPassSaysIfNothingShowedThatItCouldFail(t *testing.T) {
	caveats := func(a appSearch) string {
		profile := &rig.AppProfile{File: &app.File{}, Lease: 1, StateInReach: true, Varying: func() []string { return nil }}
		a.search = &search{control: &run.Control{Profile: &rig.Profile{App: profile}}}
		var out result.Result
		a.finish(&out)
		return strings.Join(out.Caveats, "\n")
	}
	assert.Regexp(t, "^The lock was never taken away[^\n]*$", caveats(appSearch{}))
	assert.Regexp(t, "^The lock protected nothing[^\n]*$", caveats(appSearch{unbitten: true}))
	assert.Empty(t, caveats(appSearch{unbitten: true, bites: &generate.Duel{}}))
}
