package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lockrig/lockrig/internal/plain"
	"github.com/lockrig/lockrig/internal/result"
)

// A chart is one line over a labelled axis.
type chart struct {
	Title, Axis string
	Lines       []stroke
	Points      []point
}

type point struct {
	X           share
	Y           int
	Value, Tick string
}

// The top and the floor of a chart's line, in pixels.
const chartTop, chartFloor = 24, 130

func chartY(value, low, high float64) int {
	return chartFloor - int((chartFloor-chartTop)*(value-low)/cmp.Or(high-low, 1))
}

// ttlCharts shows the two costs of a TTL side by side: they have different units.
func ttlCharts(rows []result.TTLRow) []chart {
	if len(rows) == 0 {
		return nil
	}
	charts := []chart{ttlChart("Too short: holds that a rival overlapped", rows, func(r result.TTLRow) (float64, string) {
		return float64(r.Overlaps) / float64(max(r.Holds, 1)), percent(r.Overlaps, r.Holds)
	})}
	crashed := slices.DeleteFunc(slices.Clone(rows), func(r result.TTLRow) bool { return r.Crashes == 0 })
	if len(crashed) == 0 {
		return charts
	}
	return append(charts, ttlChart("Too long: mean stall after a crash", crashed, func(r result.TTLRow) (float64, string) {
		return float64(r.MeanStall), plain.Duration(r.MeanStall)
	}))
}

func ttlChart(title string, rows []result.TTLRow, measure func(result.TTLRow) (float64, string)) chart {
	c, high := chart{Title: title, Axis: "TTL"}, 0.0
	for _, row := range rows {
		value, _ := measure(row)
		high = max(high, value)
	}
	// Six labels fit on a phone; the table has the rest.
	every := (len(rows) + 5) / 6
	for i, row := range rows {
		value, text := measure(row)
		p := point{X: share(0.08 + 0.84*float64(i)/float64(max(len(rows)-1, 1))), Y: chartY(value, 0, high)}
		if i%every == 0 {
			p.Value, p.Tick = text, plain.Duration(row.TTL)
		}
		if i > 0 {
			c.Lines = append(c.Lines, stroke{X1: c.Points[i-1].X, X2: p.X, Y1: c.Points[i-1].Y, Y2: p.Y})
		}
		c.Points = append(c.Points, p)
	}
	return c
}

// stockChart follows the stock through a whole run, to scale.
func (t *trace) stockChart() *chart {
	readings := sample(t.readings(), 200)
	if len(readings) < 4 {
		return nil
	}
	start, last := readings[0].at, readings[len(readings)-1]
	low, high := stockRange(readings)
	place := func(at time.Duration, stock int64) point {
		x := share(0.08 + 0.84*float64(at-start)/float64(max(last.at-start, 1)))
		return point{x, chartY(float64(stock), float64(min(low, 0)), float64(high)), fmt.Sprint(stock), plain.Duration(at - start)}
	}
	c := &chart{Title: "The stock, until its last write", Axis: "time"}
	for i, r := range readings[1:] {
		from, to := place(readings[i].at, readings[i].stock), place(r.at, r.stock)
		c.Lines = append(c.Lines, stroke{X1: from.X, X2: to.X, Y1: from.Y, Y2: from.Y}, stroke{X1: to.X, X2: to.X, Y1: from.Y, Y2: to.Y})
	}
	c.Points = []point{place(start, readings[0].stock), place(last.at, last.stock)}
	c.Points[0].Tick = "0"
	return c
}

// sample keeps so many readings, evenly spread, with the first and the last.
func sample(readings []reading, most int) []reading {
	if len(readings) <= most {
		return readings
	}
	kept := make([]reading, most)
	for i := range kept {
		kept[i] = readings[i*(len(readings)-1)/(most-1)]
	}
	return kept
}

func stockRange(readings []reading) (low, high int64) {
	for i, r := range readings {
		if i == 0 {
			low, high = r.stock, r.stock
		}
		low, high = min(low, r.stock), max(high, r.stock)
	}
	return low, high
}

// A bar is one row of a bar chart.
type bar struct {
	Label, Value string
	Length       share
}

func newBar(label string, n, longest int) bar {
	return bar{plain.Text(label), number(n), share(float64(n) / float64(max(longest, 1)))}
}

// funnelOf shows how many requests of a sale got how far.
func funnelOf(s *result.Stats) []bar {
	if s == nil || s.Buys == 0 {
		return nil
	}
	bars := []bar{newBar("Requests", s.Buys, s.Buys)}
	if s.ReachedStore > 0 {
		bars = append(bars, newBar("Reached the store", s.ReachedStore, s.Buys), newBar("In the store at once", s.PeakInStore, s.Buys))
	}
	return append(bars, newBar("Succeeded", s.Sold, s.Buys))
}

func faultBarsOf(t *result.Tried) []bar {
	if t == nil {
		return nil
	}
	var bars []bar
	kinds := commonestFirst(t.Faults)
	for _, kind := range kinds {
		bars = append(bars, newBar(kind, t.Faults[kind], t.Faults[kinds[0]]))
	}
	return bars
}
