package sim

import (
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWorkersGetOnlyASettingThatThisGoKnows(t *testing.T) {
	dropped := slices.DeleteFunc(slices.Clone(metrics.All()), func(d metrics.Description) bool { return strings.Contains(d.Name, "randseednop") })
	assert.Equal(t, "a=1", seedable("a=1", dropped))
	if len(dropped) < len(metrics.All()) {
		assert.Equal(t, "a=1,randseednop=0", seedable("a=1", metrics.All()))
	}
}
