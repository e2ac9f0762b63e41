package resp

import (
	"fmt"
	"strconv"
)

// A Value is a reply or a push.
type Value struct {
	// Kind is the type byte, such as Bulk.
	Kind byte
	// Text is a scalar as it stands on the wire: "12", "t", "ERR no", "txt:hello".
	Text string
	// Null is set for the null of RESP3 and for a null Bulk or Array.
	Null bool
	// Items are the members of an aggregate; for a Map, each key and then its value.
	Items []Value
}

// Parse reads a frame that holds exactly one value. Attributes are left out.
func Parse(frame []byte) (Value, error) {
	// Framing first means that no length is trusted before its items have been seen.
	r := reader{buf: frame}
	if err := r.skip(1, 0); err != nil {
		return Value{}, err
	}
	if r.pos < len(frame) {
		return Value{}, fmt.Errorf("%w: %d bytes after the value", ErrProtocol, len(frame)-r.pos)
	}
	r.pos = 0
	return r.value(), nil
}

// value reads from a frame that is known to be sound.
func (r *reader) value() Value {
	e, _ := r.next(0)
	v := Value{Kind: e.kind, Text: string(e.text), Null: e.null}
	if e.items > 0 {
		v.Items = make([]Value, e.items)
		for i := range v.Items {
			v.Items[i] = r.value()
		}
	}
	return v
}

// IsError reports whether v is an error reply.
func (v Value) IsError() bool { return v.Kind == Error || v.Kind == BulkError }

// AppendValue appends v to dst. Line breaks in a one-line kind become spaces.
func AppendValue(dst []byte, v Value) []byte {
	if v.Null && v.Kind != Null {
		return appendLength(dst, v.Kind, -1)
	}
	switch v.Kind {
	case Bulk, BulkError, Verbatim:
		return appendBlob(dst, v.Kind, v.Text)
	case Array, Set, Push:
		dst = appendLength(dst, v.Kind, len(v.Items))
	case Map:
		dst = appendLength(dst, v.Kind, len(v.Items)/2)
	default:
		return appendLine(dst, v.Kind, v.Text)
	}
	for _, item := range v.Items {
		dst = AppendValue(dst, item)
	}
	return dst
}

func appendLine(dst []byte, kind byte, text string) []byte {
	dst = append(append(dst, kind), text...)
	for i := len(dst) - len(text); i < len(dst); i++ {
		if dst[i] == '\r' || dst[i] == '\n' {
			dst[i] = ' '
		}
	}
	return append(dst, '\r', '\n')
}

func appendLength(dst []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), '\r', '\n')
}

func appendBlob(dst []byte, kind byte, text string) []byte {
	return append(append(appendLength(dst, kind, len(text)), text...), '\r', '\n')
}
