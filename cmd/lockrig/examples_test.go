//go:build apps

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Both examples make these mistakes.
var commonMistakes = map[string]string{
	"release-before-commit": "oversold/violation/release-before-commit",
	"read-before-lock":      "oversold/violation/read-before-lock",
	"wrong-key":             "oversold/violation/wrong-key",
	"ignore-refusal":        "oversold/violation/refusal-ignored",
	"release-after-refusal": "oversold/violation/release-after-refusal",
}

// verifyExample gives the findings of an example with one of its switches set.
func verifyExample(t *testing.T, folder, name, value string, want exitStatus) []string {
	require.NotEmpty(t, os.Getenv("PGPORT"), "make test-apps starts the database")
	if value != "" {
		t.Setenv(name, value)
	}
	status, stdout, stderr := call(t, "", "verify --json --app ../../examples/"+folder+"/shop.yaml")
	require.Equal(t, want, status, stdout+stderr)
	return causesIn(t, stdout)
}

func testExample(t *testing.T, folder string, own map[string]string, guards ...string) {
	for _, mistakes := range []map[string]string{commonMistakes, own} {
		for mistake, cause := range mistakes {
			t.Run(mistake, func(t *testing.T) {
				assert.Equal(t, []string{cause}, verifyExample(t, folder, "MISTAKE", mistake, exitFail))
			})
		}
	}
	t.Run("mended", func(t *testing.T) {
		assert.Contains(t, verifyExample(t, folder, "MISTAKE", "", exitPass), "oversold/limit/overrun")
	})
	for _, guard := range guards {
		t.Run(guard, func(t *testing.T) {
			assert.NotContains(t, strings.Join(verifyExample(t, folder, "GUARD", guard, exitPass), " "), "/limit/")
		})
	}
}

func TestThePythonExample(t *testing.T) {
	testExample(t, "shop-python", map[string]string{
		"ignore-error":            "oversold/violation/lock-error-ignored",
		"swallow-write-error":     "oversold/violation/write-error-ignored",
		"check-order-before-lock": "duplicate/violation/order-checked-before-lock",
	}, "conditional-write", "fencing")
}

func TestTheSpringExample(t *testing.T) { testExample(t, "shop-spring", nil, "conditional-write") }
