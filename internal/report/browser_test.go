package report

import (
	_ "embed"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/report/browsertest"
)

//go:embed testdata/drive.js
var driveJS string

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	twoHolders := turns(4, 1)
	for i := range twoHolders.Events {
		twoHolders.Events[i].Process += hostile
	}
	var saw struct {
		Step, Status, Tip, Text, Sandbox  string
		Zoom, ZoomAfterReset              float64
		StepInView                        bool
		MovedUnseen                       bool
		HoldLabel                         string
		Cut                               []string
		Injected, Requests, PhoneOverflow int
	}
	browsertest.Drive(t, page(t, hostileResult(), judged(t, twoHolders), ttlResult()), driveJS, &saw)
	assert.Equal(t, "2", saw.Step)
	assert.Contains(t, saw.Status, "2 of 6")
	assert.InDelta(t, 4, saw.Zoom, 0.01)
	assert.InDelta(t, 1, saw.ZoomAfterReset, 0.01)
	assert.True(t, saw.StepInView)
	assert.False(t, saw.MovedUnseen)
	assert.Contains(t, saw.HoldLabel, "holds")
	assert.Empty(t, saw.Cut)
	assert.Contains(t, saw.Tip, plain.Text(hostile))
	assert.Contains(t, saw.Text, plain.Text(hostile))
	assert.Equal(t, "allow-scripts", saw.Sandbox)
	assert.Zero(t, saw.Injected)
	assert.Zero(t, saw.Requests)
	assert.Zero(t, saw.PhoneOverflow)
}
