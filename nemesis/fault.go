// Package nemesis describes faults: what goes wrong, where it fires and when it
// ends. Package locktest runs them against a lock.
package nemesis

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/history"
	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/span"
)

// A Fault is one thing that goes wrong. It is placed by logical position and
// ended by an event, so it means the same in real and in virtual time.
type Fault struct {
	Do Kind `yaml:"do"`

	// Client is the one whose progress fires the fault, and whom it hits. A
	// link fault without one hits every client.
	Client string `yaml:"client,omitempty"`
	// Call, Nth and Command place it. Without a Call it fires at At, or on the
	// client's first command after that.
	Call    Call      `yaml:"call,omitempty"`
	Nth     int       `yaml:"nth,omitempty"`
	Command Command   `yaml:"command,omitempty"`
	At      span.Span `yaml:"at,omitempty"`
	// Like makes Command count only commands of one name, such as "DEL", or
	// one script, as "script" and the first six digits of its SHA-1.
	Like string `yaml:"like,omitempty"`
	// Node is where it strikes; none means all of the lock's nodes.
	Node []Node `yaml:"node,omitempty,flow"`

	// It ends on Until or after For, whichever is first.
	Until End       `yaml:"until,omitempty"`
	For   span.Span `yaml:"for,omitempty"`

	Delay  span.Span `yaml:"delay,omitempty"`
	Jitter span.Span `yaml:"jitter,omitempty"`
	Bytes  int       `yaml:"bytes,omitempty"`
	Stream Stream    `yaml:"stream,omitempty"`
	By     span.Span `yaml:"by,omitempty"`
	Error  string    `yaml:"error,omitempty"`
	// Ahead or Behind is how far a client's wall clock is moved.
	Ahead  span.Span `yaml:"ahead,omitempty"`
	Behind span.Span `yaml:"behind,omitempty"`

	// Optional says that the run still counts if the fault never fires.
	Optional bool `yaml:"optional,omitempty"`
}

// A Call is what a client is doing.
type Call string

// The calls. Renew is whatever the lock sends between calls, Work is the start
// of a work step, and Read and Write are at the store.
const (
	Acquire Call = "acquire"
	Extend  Call = "extend"
	Release Call = "release"
	Renew   Call = "renew"
	Work    Call = "work"
	Read    Call = "read"
	Write   Call = "write"
)

// AtStore reports whether the call goes to the store.
func (c Call) AtStore() bool { return c == Read || c == Write || c == Query }

// UnmarshalText accepts only a known call.
func (c *Call) UnmarshalText(text []byte) (err error) {
	*c, err = suggest.OneOf("call", string(text), Acquire, Extend, Release, Renew, Work, Read, Write, Buy, Redis, Query)
	return err
}

// An End is the event that ends a fault.
type End string

// The ends.
const (
	Expired        End = "expired"
	RivalGranted   End = "rival-granted"
	RivalReleased  End = "rival-released"
	SelfGranted    End = "self-granted"
	SelfReleased   End = "self-released"
	HolderReleased End = "holder-released"
	Lost           End = "lost"
)

// UnmarshalText accepts only a known end.
func (e *End) UnmarshalText(text []byte) (err error) {
	if len(text) > 0 && '0' <= text[0] && text[0] <= '9' {
		return errors.New(`until takes an event, such as rival-granted; a length of time goes in "for"`)
	}
	*e, err = suggest.OneOf("end", string(text), Expired, RivalGranted, RivalReleased, SelfGranted, SelfReleased, HolderReleased, Lost,
		RivalsWait, RivalsAnswered)
	return err
}

// A Stream is a direction of a link.
type Stream string

// The streams: towards the server, and back.
const (
	Upstream   Stream = "upstream"
	Downstream Stream = "downstream"
)

// UnmarshalText accepts only a known stream.
func (s *Stream) UnmarshalText(text []byte) (err error) {
	*s, err = suggest.OneOf("stream", string(text), Upstream, Downstream)
	return err
}

// A Command counts the commands of a call to one node from one, or is Last.
type Command int

// Last is the last command that the call sends when nothing goes wrong.
const Last Command = -1

// MarshalYAML writes a number or "last".
func (c Command) MarshalYAML() (any, error) { return numberOr("last", int(c)), nil }

// UnmarshalText reads a number or "last".
func (c *Command) UnmarshalText(text []byte) error {
	n, err := parseNumberOr("last", string(text))
	*c = Command(n)
	return err
}

// A Node counts the lock's servers from one, or is [history.Store].
type Node int

// MarshalYAML writes a number or "store".
func (n Node) MarshalYAML() (any, error) { return numberOr("store", int(n)), nil }

// UnmarshalText reads a number or "store".
func (n *Node) UnmarshalText(text []byte) error {
	number, err := parseNumberOr("store", string(text))
	*n = Node(number)
	return err
}

func numberOr(word string, n int) any {
	if n < 0 {
		return word
	}
	return n
}

func parseNumberOr(word, text string) (int, error) {
	if strings.EqualFold(text, word) {
		return -1, nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 1 || n > 1e9 || n != float64(int(n)) {
		return 0, fmt.Errorf("%.40q is neither a whole number from 1 nor %q", text, word)
	}
	return int(n), nil
}

// Nodes lists the nodes that the fault strikes, out of count.
func (f Fault) Nodes(count int) []int {
	var nodes []int
	switch {
	case len(f.Node) > 0:
		for _, n := range f.Node {
			if !slices.Contains(nodes, int(n)) {
				nodes = append(nodes, int(n))
			}
		}
	case f.Call.AtStore() && f.Do.Target() != OnServer:
		nodes = []int{history.Store}
	default:
		for n := range count {
			nodes = append(nodes, n+1)
		}
	}
	return nodes
}

// Trigger names the fault's kind and place, such as "hold-request@release".
func (f Fault) Trigger() string {
	if f.Call == "" {
		return string(f.Do)
	}
	return string(f.Do) + "@" + string(f.Call)
}
