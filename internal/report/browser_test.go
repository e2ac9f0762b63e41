package report

import (
	"context"
	_ "embed"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/internal/plain"
)

//go:embed testdata/drive.js
var driveJS string

func findChromium(t *testing.T) string {
	t.Helper()
	for _, program := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "Chromium is not on PATH")
	t.Skip("Chromium is not on PATH")
	return ""
}

// browse opens a page from a file, and gives its last title and the browser's log.
func browse(t *testing.T, page string) (title, log string) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "report.html")
	require.NoError(t, os.WriteFile(file, []byte(page), 0o600))
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + dir, "--window-size=1280,900",
		// The sandboxed frame stays in the page's process, whose virtual time waits for it.
		"--disable-features=IsolateSandboxedIframes", "--virtual-time-budget=5000", "--enable-logging=stderr", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var stderr strings.Builder
	browser := exec.CommandContext(ctx, findChromium(t), append(args, file)...)
	browser.Stderr, browser.WaitDelay = &stderr, 5*time.Second
	dom, err := browser.Output()
	require.NoError(t, err, stderr.String())
	match := regexp.MustCompile(`<title>(.*?)</title>`).FindSubmatch(dom)
	require.NotNil(t, match, stderr.String())
	return html.UnescapeString(string(match[1])), stderr.String()
}

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	twoHolders := turns(4, 1)
	for i := range twoHolders.Events {
		twoHolders.Events[i].Process += hostile
	}
	driven := strings.Replace(page(t, hostileResult(), judged(t, twoHolders), ttlResult()),
		"</body>", `<script type="module">`+driveJS+"</script></body>", 1)
	title, log := browse(t, driven)

	// An error, and any request, which the page's policy would refuse, is logged to the console.
	assert.NotContains(t, log, "CONSOLE")
	var saw struct {
		Step, Status, Tip, Text, Sandbox  string
		Zoom, ZoomAfterReset              float64
		StepInView                        bool
		Injected, Requests, PhoneOverflow int
	}
	require.NoError(t, json.Unmarshal([]byte(title), &saw), title)
	assert.Equal(t, "2", saw.Step)
	assert.Contains(t, saw.Status, "2 of 6")
	assert.InDelta(t, 4, saw.Zoom, 0.01)
	assert.InDelta(t, 1, saw.ZoomAfterReset, 0.01)
	assert.True(t, saw.StepInView)
	assert.Contains(t, saw.Tip, plain.Text(hostile))
	assert.Contains(t, saw.Text, plain.Text(hostile))
	assert.Equal(t, "allow-scripts", saw.Sandbox)
	assert.Zero(t, saw.Injected)
	assert.Zero(t, saw.Requests)
	assert.Zero(t, saw.PhoneOverflow)
}
