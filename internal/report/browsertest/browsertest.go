// Package browsertest opens pages in headless Chromium for tests.
package browsertest

import (
	"context"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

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

// Drive opens a page with a script added, which acts as a reader would and leaves
// what it saw in the title, as JSON. The test fails if the page logs an error.
func Drive(t *testing.T, page, script string, saw any) {
	t.Helper()
	page = strings.Replace(page, "</body>", `<script type="module">`+script+"</script></body>", 1)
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
	// An error, and any request, which the page's policy would refuse, is logged to the console.
	require.NotContains(t, stderr.String(), "CONSOLE")
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(match[1]))), saw), "%s", match[1])
}
