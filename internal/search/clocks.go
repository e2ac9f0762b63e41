package search

import (
	"context"
	"slices"

	"github.com/lockrig/lockrig/checker"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/internal/run"
	"github.com/lockrig/lockrig/internal/search/generate"
)

// acquitClocks takes out of a result what is put down to a clock, if the lock does the same with every clock right.
// The search finds that elsewhere, under its real cause.
func (s *search) acquitClocks(ctx context.Context, req run.Request, res *result.Result) error {
	if !slices.ContainsFunc(res.Findings, func(f result.Finding) bool { return f.OnClocks() }) {
		return nil
	}
	req.Scenario, req.Keep = generate.OnTrueClocks(req.Scenario), result.KeepNothing
	twin, err := s.run(ctx, req)
	res.Findings = slices.DeleteFunc(res.Findings, func(f result.Finding) bool {
		return f.OnClocks() && (twin.Shows(f.Anomaly, checker.Violation) || twin.Shows(f.Anomaly, f.Severity))
	})
	return err
}
