// Package plain puts text and durations into the one form in which lockrig shows them.
package plain

import (
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Text makes s safe to print on one line of a terminal: a tab becomes two
// spaces, and control, bidirectional and other invisible characters become Go escapes.
func Text(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		// Persian, Indic scripts and emoji need the two joiners.
		case unicode.IsGraphic(r) || r == '\u200c' || r == '\u200d':
			b.WriteRune(r)
		case r == '\t':
			b.WriteString("  ")
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Lines is Text for each line of s.
func Lines(s string) []string {
	var lines []string
	for line := range strings.Lines(s) {
		lines = append(lines, Text(strings.TrimRight(line, "\r\n")))
	}
	return lines
}

// Excerpt is Text for the first n characters of s, with an ellipsis if there are more.
func Excerpt(s string, n int) string {
	for i := range s {
		if n--; n < 0 {
			return Text(s[:i]) + "…"
		}
	}
	return Text(s)
}

// Duration writes d to three digits, as a user would type it: 250ms, 1.51s, 16m40s.
func Duration(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// Offset words how far a clock is out, as in "2 s ahead" or "2 s behind".
func Offset(d time.Duration) string {
	if d < 0 {
		return Duration(-d) + " behind"
	}
	return Duration(d) + " ahead"
}
