package course

import (
	"bytes"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/engine/live"
	"github.com/lockrig/lockrig/internal/report"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/scenario"
)

var record = flag.Bool("record", false, "run the lessons that need real servers, and rewrite recorded/")

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("make recordings runs this")
	}
	order, err := (&Course{lessons: All(), runs: map[setting]*pending{}}).plan(scenario.Load)
	require.NoError(t, err)
	runner := run.New(live.Config{})
	defer func() { assert.NoError(t, runner.Close()) }()
	for _, p := range order {
		if !p.isRecorded() {
			continue
		}
		p.request.Engine = run.Live
		r, err := runner.Run(t.Context(), p.request)
		require.NoError(t, err)
		var file bytes.Buffer
		require.NoError(t, history.Write(&file, r.History))
		require.NoError(t, os.WriteFile(p.recording(), file.Bytes(), 0o644))
	}
}

func TestARecordedRunSaysSo(t *testing.T) {
	var out strings.Builder
	require.NoError(t, finished(t, lesson(t, "wait")).Teach(&out, report.Style{}, nil))
	assert.Contains(t, out.String(), "$ lockrig run wait-ignored # recorded on ")
}
