package report

import (
	"math"
	"slices"
	"time"
)

// A scale turns times into positions from 0 to 1. It keeps their order but not
// their proportions: the room between two neighbouring moments grows with the
// logarithm of the time between them, so that a race of microseconds and a
// lease of half a minute fit in one picture.
type scale struct {
	moments   []time.Duration
	positions []float64
}

// newScale spaces the moments, and gives the time between each two landmarks at least a fair share.
func newScale(moments, landmarks []time.Duration) scale {
	s := scale{moments: slices.Compact(slices.Sorted(slices.Values(slices.Concat(moments, landmarks))))}
	rooms, total := make([]float64, len(s.moments)), 0.0
	for i := 1; i < len(rooms); i++ {
		gap := float64(s.moments[i] - s.moments[i-1])
		rooms[i] = 0.15 + math.Log10(1+gap/float64(50*time.Microsecond))
		total += rooms[i]
	}
	for i := 1; i < len(landmarks); i++ {
		from, _ := slices.BinarySearch(s.moments, landmarks[i-1])
		to, _ := slices.BinarySearch(s.moments, landmarks[i])
		widen(rooms[from+1:to+1], 0.6*total/float64(len(landmarks)))
	}
	s.positions = rooms
	for i := 1; i < len(rooms); i++ {
		s.positions[i] += s.positions[i-1]
	}
	for i := 1; i < len(rooms); i++ {
		s.positions[i] /= s.positions[len(rooms)-1]
	}
	return s
}

// widen stretches rooms until together they are at least so wide.
func widen(rooms []float64, least float64) {
	sum := 0.0
	for _, room := range rooms {
		sum += room
	}
	for i := range rooms {
		rooms[i] *= max(1, least/sum)
	}
}

// position is 0 before the first moment and 1 after the last.
func (s scale) position(at time.Duration) float64 {
	i, exact := slices.BinarySearch(s.moments, at)
	switch {
	case exact:
		return s.positions[i]
	case i == 0:
		return 0
	case i == len(s.moments):
		return 1
	}
	part := float64(at-s.moments[i-1]) / float64(s.moments[i]-s.moments[i-1])
	return s.positions[i-1] + part*(s.positions[i]-s.positions[i-1])
}

// A lull is a stretch in which nothing drawn happens, and which the scale squeezes hard.
type lull struct{ from, to time.Duration }

// lulls finds the stretches that take a tenth of the time and at least a millisecond, yet have less room than their share.
func (s scale) lulls() []lull {
	var lulls []lull
	for i := 1; i < len(s.moments); i++ {
		share := float64(s.moments[i]-s.moments[i-1]) / float64(s.moments[len(s.moments)-1]-s.moments[0])
		if share >= 0.1 && s.moments[i]-s.moments[i-1] >= time.Millisecond && share > 1.25*(s.positions[i]-s.positions[i-1]) {
			lulls = append(lulls, lull{s.moments[i-1], s.moments[i]})
		}
	}
	return lulls
}
