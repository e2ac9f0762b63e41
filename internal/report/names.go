package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/plain"
)

// who is a client's name in a story's steps and tips.
func (s *story) who(client string) string { return s.whoWithin(client, nameWidth) }

// whoWithin shortens a client's name so that it differs from the others of the story.
func (s *story) whoWithin(client string, width int) string {
	if actor := s.actor(client); actor != client {
		return shorten(actor, width)
	}
	short := abbreviate(client, s.clients, width)
	i := slices.Index(s.clients, client)
	if i == none || !slices.ContainsFunc(s.clients,
		func(other string) bool { return other != client && abbreviate(other, s.clients, width) == short }) {
		return short
	}
	return abbreviate(client, s.clients, width-2) + "#" + strconv.Itoa(i+1)
}

// abbreviate cuts the end off a name that is too wide, or its beginning if that is all that would be left of another name too.
func abbreviate(name string, others []string, width int) string {
	text := plain.Text(name)
	short := cells.Truncate(text, width, "…")
	if short == text {
		return text
	}
	shared := text
	for _, other := range others {
		if other = plain.Text(other); cells.Truncate(other, width, "…") == short {
			shared = commonPrefix(shared, other)
		}
	}
	if shared == text && !slices.ContainsFunc(others, func(other string) bool { return other != name && strings.HasPrefix(other, name) }) {
		return short
	}
	// What differs begins a word, if it can.
	rest := text[cmp.Or(strings.LastIndexAny(shared, "-_./:@ ")+1, len(shared)):]
	if cells.StringWidth(rest) >= width {
		return cells.Truncate("…"+text[len(shared):], width, "…")
	}
	head := cells.Truncate(text, width-cells.StringWidth(rest)-1, "")
	return head + "…" + rest
}

func commonPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			return a[:i]
		}
	}
	return a
}
