package course

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/result"
	"github.com/lockrig/lockrig/workload"
)

// A comparison is a table with a row for each run.
type comparison struct {
	Columns []string
	Runs    []trial
}

// columns are the figures that a comparison can show, by their headings.
var columns = map[string]func(result.Result) string{
	"Buyers":        count(func(s *result.Stats) int { return s.Buys }),
	"Sold":          count(func(s *result.Stats) int { return s.Sold }),
	"Copies":        count(func(s *result.Stats) int { return s.Buys }),
	"Processed":     count(func(s *result.Stats) int { return s.Sold }),
	"Reached store": count(func(s *result.Stats) int { return s.ReachedStore }),
	"At once":       count(func(s *result.Stats) int { return s.PeakInStore }),
	"Lock calls":    count(func(s *result.Stats) int { return s.Calls }),
	"Commands a hold": func(r result.Result) string {
		return humanize.FtoaWithDigits(float64(commands(r.History))/float64(r.Stats.Grants), 1)
	},
	"Median acquire": func(r result.Result) string { return fmt.Sprintf("%.2f ms", r.Stats.P50.Seconds()*1000) },
}

func count(of func(*result.Stats) int) func(result.Result) string {
	return func(r result.Result) string { return humanize.Comma(int64(of(r.Stats))) }
}

// commands counts what the clients sent to the lock's nodes, without handshakes and the loading of scripts.
func commands(h *history.History) (n int) {
	for i := range h.Events {
		if e := &h.Events[i]; e.F == history.Command && e.Detail.Position > 0 && e.Detail.Node != history.Store &&
			e.Detail.Client != workload.Probe {
			n++
		}
	}
	return n
}

// table gives a comparison's headings, and then its rows.
func (c *Course) table(of *comparison) ([][]string, error) {
	rows := [][]string{append([]string{""}, of.Columns...)}
	for _, t := range of.Runs {
		r, err := c.result(t)
		if err != nil {
			return nil, err
		}
		if r.Stats == nil {
			return nil, fmt.Errorf("%s: the simulator ended before the run did", t.Scenario)
		}
		row := []string{t.Label}
		for _, heading := range of.Columns {
			row = append(row, columns[heading](r))
		}
		rows = append(rows, row)
	}
	return rows, nil
}
