//go:build apps

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestShopsGetTheirOwnCauses(t *testing.T) {
	const limits = "oversold/limit/eviction oversold/limit/overrun"
	for _, shop := range []struct{ ways, causes string }{
		{"release-first odd-key", "oversold/violation/release-before-commit"},
		{"read-first cache", "oversold/violation/read-before-lock"},
		{"read-first release-later goodbye", "oversold/violation/read-before-lock"},
		{"wrong-key", "oversold/violation/wrong-key"},
		{"ignore-refusal", "oversold/violation/refusal-ignored"},
		{"ignore-error", "oversold/violation/lock-error-ignored"},
		{"release-after-refusal", "oversold/violation/release-after-refusal"},
		{"release-after-refusal plain-del", "oversold/violation/release-after-refusal"},
		{"swallow", "oversold/violation/write-error-ignored"},
		{"refund", "oversold/violation/failed-buy-adds-stock"},
		{"own-count", "oversold/violation/sale-not-seen"},
		{"shared-owner", "oversold/violation/shared-owner"},
		{"get-then-set", "oversold/violation/key-overwritten"},
		{"orders", "duplicate/violation/order-not-checked"},
		{"plain-del short-lease", "oversold/limit/eviction wrong-owner-delete/violation/release-after-expiry"},
		{"late-ttl short-lease", "never-freed/violation/no-ttl"},
		{"cache release-later local-mutex", limits},
		{"orders remember", limits + " partial-call/warning/half-done"},
		{"conditional", ""},
		{"conditional ignore-refusal", "unlocked-sale/warning/refusal-ignored"},
	} {
		t.Run(shop.ways, func(t *testing.T) {
			status, stdout, stderr := call(t, "", "verify --json"+appFlags(t, shop.ways))
			want := exitPass
			if strings.Contains(shop.causes, "violation") {
				want = exitFail
			}
			assert.Equal(t, want, status, stdout+stderr)
			assert.ElementsMatch(t, strings.Fields(shop.causes), causesIn(t, stdout))
		})
	}
}
