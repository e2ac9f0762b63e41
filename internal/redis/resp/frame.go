// Package resp finds, reads and writes RESP2 and RESP3 messages in byte slices.
// It does no I/O: callers append what they receive to a buffer and ask again.
//
// The streamed forms of RESP3 ($? and *?), which no Redis sends, are refused.
package resp

import (
	"bytes"
	"errors"
	"fmt"
)

// The limits on one message. Input past them is refused as soon as that shows.
const (
	MaxSize  = 64 << 20 // bytes in all
	MaxLine  = 64 << 10 // bytes in a status, an error, a number or an inline command
	MaxDepth = 64       // aggregates inside one another
)

// The kinds of value, as the byte that starts each on the wire.
const (
	Status    = '+'
	Error     = '-'
	Integer   = ':'
	Bulk      = '$'
	Array     = '*'
	Null      = '_'
	Double    = ','
	Boolean   = '#'
	BigNumber = '('
	BulkError = '!'
	Verbatim  = '='
	Map       = '%'
	Set       = '~'
	Push      = '>'
	attribute = '|'
)

// ErrProtocol is wrapped by every error of this package. The stream cannot be read any further.
var ErrProtocol = errors.New("protocol error")

var (
	errIncomplete = fmt.Errorf("%w: incomplete message", ErrProtocol)
	errTooBig     = fmt.Errorf("%w: message of more than %d bytes", ErrProtocol, MaxSize)
	errLongLine   = fmt.Errorf("%w: line of more than %d bytes", ErrProtocol, MaxLine)
	errTooDeep    = fmt.Errorf("%w: nested more than %d deep", ErrProtocol, MaxDepth)
	errLineEnd    = fmt.Errorf("%w: expected CRLF", ErrProtocol)
	errLength     = fmt.Errorf("%w: invalid length", ErrProtocol)
)

// Frame returns the length of the first reply or push in buf, with any
// attributes before it, or 0 if it has not all arrived. It does not allocate.
func Frame(buf []byte) (n int, err error) {
	r := reader{buf: buf}
	return r.outcome(r.skip(1, 0))
}

// A reader walks the elements of a message.
type reader struct {
	buf []byte
	pos int
}

// An element is a scalar, or the header of an aggregate.
type element struct {
	kind  byte
	null  bool
	text  []byte
	items int // values that follow and belong to it
}

// outcome turns the end of a walk into what Frame and Command return.
func (r *reader) outcome(err error) (int, error) {
	switch err {
	case nil:
		return r.pos, nil
	case errIncomplete:
		return 0, nil
	}
	return 0, err
}

// skip passes over count values.
func (r *reader) skip(count, depth int) error {
	if count > 0 && depth > MaxDepth {
		return errTooDeep
	}
	for range count {
		e, err := r.next(depth)
		if err != nil {
			return err
		}
		if err := r.skip(e.items, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// next reads the next element that is not an attribute.
func (r *reader) next(depth int) (element, error) {
	for {
		e, err := r.element()
		if err != nil || e.kind != attribute {
			return e, err
		}
		if err := r.skip(e.items, depth+1); err != nil {
			return e, err
		}
	}
}

func (r *reader) element() (e element, err error) {
	if r.pos == len(r.buf) {
		return e, errIncomplete
	}
	e.kind = r.buf[r.pos]
	switch e.kind {
	case Status, Error, Integer, Double, Boolean, BigNumber, Null:
		e.null = e.kind == Null
		e.text, err = r.line()
	case Bulk, BulkError, Verbatim:
		e.text, e.null, err = r.blob()
	case Array, Set, Push:
		e.items, e.null, err = r.length()
	case Map, attribute:
		e.items, e.null, err = r.length()
		e.items *= 2
	default:
		err = fmt.Errorf("%w: unknown type %q", ErrProtocol, e.kind)
	}
	return e, err
}

// throughNewline reads up to and including the next line feed.
func (r *reader) throughNewline() ([]byte, error) {
	rest := r.buf[r.pos:]
	end := bytes.IndexByte(rest[:min(len(rest), MaxLine)], '\n') + 1
	switch {
	case end == 0 && len(rest) >= MaxLine:
		return nil, errLongLine
	case end == 0:
		return nil, errIncomplete
	case r.pos+end > MaxSize:
		return nil, errTooBig
	}
	r.pos += end
	return rest[:end], nil
}

// line reads what stands between a type byte and CRLF.
func (r *reader) line() ([]byte, error) {
	line, err := r.throughNewline()
	if err != nil {
		return nil, err
	}
	if len(line) < 3 || line[len(line)-2] != '\r' {
		return nil, errLineEnd
	}
	return line[1 : len(line)-2], nil
}

func (r *reader) length() (n int, null bool, err error) {
	digits, err := r.line()
	switch {
	case err != nil:
		return 0, false, err
	case string(digits) == "-1":
		return 0, true, nil
	case len(digits) == 0:
		return 0, false, errLength
	}
	for _, d := range digits {
		if d < '0' || d > '9' {
			return 0, false, errLength
		}
		if n = n*10 + int(d-'0'); n > MaxSize {
			return 0, false, errTooBig
		}
	}
	return n, false, nil
}

func (r *reader) blob() (text []byte, null bool, err error) {
	n, null, err := r.length()
	if err != nil || null {
		return nil, null, err
	}
	end := r.pos + n
	switch {
	case end+2 > MaxSize:
		return nil, false, errTooBig
	case end+2 > len(r.buf):
		return nil, false, errIncomplete
	case r.buf[end] != '\r' || r.buf[end+1] != '\n':
		return nil, false, errLineEnd
	}
	text, r.pos = r.buf[r.pos:end], end+2
	return text, false, nil
}
