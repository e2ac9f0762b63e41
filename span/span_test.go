package span_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/span"
)

func TestASpreadHasTheQuantilesThatItNames(t *testing.T) {
	for text, want := range map[string][2]float64{
		"1ttl+1s":             {3, 3},
		"1s..3s":              {2, 2.98},
		"exp 1s":              {0.693, 4.605},
		"lognormal 100ms..2s": {0.1, 2},
	} {
		spread, err := span.ParseSpread(text)
		require.NoError(t, err)
		assert.Equal(t, text, spread.String())
		rng, drawn := rand.New(rand.NewPCG(1, 2)), make([]time.Duration, 50_000)
		for i := range drawn {
			drawn[i] = spread.Draw(rng, 2*time.Second)
		}
		slices.Sort(drawn)
		assert.InEpsilon(t, want[0], drawn[25_000].Seconds(), 0.05, text)
		assert.InEpsilon(t, want[1], drawn[49_500].Seconds(), 0.1, text)
	}
	for _, text := range []string{"", "5", "-1s", "nanttl", "2s..1s", "exp 1s..2s", "lognormal 1s", "99h"} {
		_, err := span.ParseSpread(text)
		assert.Error(t, err, text)
	}
}

func TestARangeGivesItsEndsAndTheRoundValuesBetween(t *testing.T) {
	all, err := span.Durations("150ms..3s, 1s,1m")
	require.NoError(t, err)
	assert.Equal(t, "[150ms 200ms 500ms 1s 2s 3s 1m0s]", fmt.Sprint(all))
}
