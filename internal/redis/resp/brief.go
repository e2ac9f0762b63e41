package resp

import (
	"strconv"
	"unicode"
	"unicode/utf8"
)

// briefWidth is the most characters that Brief returns.
const briefWidth = 80

// Brief shows a reply on one line of at most 80 printable characters, much as
// redis-cli does: OK, (nil), 1, "abc", [1, "a"], or an error's text.
func Brief(frame []byte) string {
	switch string(frame) {
	case "+OK\r\n":
		return "OK"
	case ":0\r\n":
		return "0"
	case ":1\r\n":
		return "1"
	case "$-1\r\n", "*-1\r\n", "_\r\n":
		return "(nil)"
	}
	r := reader{buf: frame}
	text, err := r.appendBrief(make([]byte, 0, 128), 0)
	if err != nil {
		return "(unreadable)"
	}
	if utf8.RuneCount(text) > briefWidth {
		return string([]rune(string(text))[:briefWidth-1]) + "…"
	}
	return string(text)
}

// briefBytes is enough of any text to overflow briefWidth.
const briefBytes = (briefWidth + 1) * utf8.UTFMax

func (r *reader) appendBrief(dst []byte, depth int) ([]byte, error) {
	e, err := r.next(depth)
	if err != nil {
		return nil, err
	}
	if e.null {
		return append(dst, "(nil)"...), nil
	}
	text := e.text[:min(len(e.text), briefBytes)]
	switch e.kind {
	case Bulk:
		return strconv.AppendQuote(dst, string(text)), nil
	case Verbatim:
		return strconv.AppendQuote(dst, string(text[min(len(text), len("txt:")):])), nil
	case Boolean:
		return append(dst, "("+strconv.FormatBool(string(text) == "t")+")"...), nil
	case Array, Set, Push, Map:
		return r.appendItems(dst, e, depth+1)
	}
	for _, c := range string(text) {
		if !unicode.IsPrint(c) {
			c = utf8.RuneError
		}
		dst = utf8.AppendRune(dst, c)
	}
	return dst, nil
}

func (r *reader) appendItems(dst []byte, e element, depth int) (_ []byte, err error) {
	brackets := "[]"
	if e.kind == Map {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := 0; i < e.items && len(dst) < briefBytes; i++ {
		if e.kind == Map && i%2 == 1 {
			dst = append(dst, ": "...)
		} else if i > 0 {
			dst = append(dst, ", "...)
		}
		if dst, err = r.appendBrief(dst, depth); err != nil {
			return nil, err
		}
	}
	return append(dst, brackets[1]), nil
}
