package resp

import (
	"fmt"
	"strconv"
	"strings"
)

var (
	errArgument = fmt.Errorf("%w: expected a bulk string", ErrProtocol)
	errQuotes   = fmt.Errorf("%w: unbalanced quotes in request", ErrProtocol)
)

// Command returns the first request in buf, an array or an inline command, and
// its length, which is 0 if it has not all arrived. A blank line or an empty
// array has a length and no args; Redis does not answer it. The args do not refer to buf.
func Command(buf []byte) (args []string, n int, err error) {
	r := reader{buf: buf}
	if len(buf) > 0 && buf[0] == Array {
		args, err = r.arrayCommand()
	} else {
		args, err = r.inlineCommand()
	}
	n, err = r.outcome(err)
	return args, n, err
}

// AppendCommand appends a request to dst.
func AppendCommand(dst []byte, args ...string) []byte {
	dst = appendLength(dst, Array, len(args))
	for _, arg := range args {
		dst = appendBlob(dst, Bulk, arg)
	}
	return dst
}

// arrayCommand finds the end first, so that all arguments share one allocation.
func (r *reader) arrayCommand() ([]string, error) {
	count, _, err := r.length()
	if err != nil || count == 0 {
		return nil, err
	}
	type span struct{ from, to int }
	spans := make([]span, 0, 16)
	for range count {
		if r.pos == len(r.buf) {
			return nil, errIncomplete
		}
		if r.buf[r.pos] != Bulk {
			return nil, errArgument
		}
		text, null, err := r.blob()
		if err != nil {
			return nil, err
		}
		if null {
			return nil, errArgument
		}
		spans = append(spans, span{r.pos - 2 - len(text), r.pos - 2})
	}
	whole := string(r.buf[:r.pos])
	args := make([]string, count)
	for i, s := range spans {
		args[i] = whole[s.from:s.to]
	}
	return args, nil
}

const blanks = " \t\r\n"

func (r *reader) inlineCommand() (args []string, err error) {
	line, err := r.throughNewline()
	if err != nil {
		return nil, err
	}
	for rest := strings.TrimLeft(string(line), blanks); rest != ""; rest = strings.TrimLeft(rest, blanks) {
		var word string
		if word, rest, err = inlineWord(rest); err != nil {
			return nil, err
		}
		args = append(args, word)
	}
	return args, nil
}

// inlineWord reads one word of s, which ends with a line feed. A quote may open
// anywhere in a word, and has to close at its end.
func inlineWord(s string) (word, rest string, err error) {
	i := strings.IndexAny(s, blanks+`"'`)
	quote := s[i]
	if quote != '"' && quote != '\'' {
		return s[:i], s[i:], nil
	}
	text := []byte(s[:i])
	for s = s[i+1:]; len(s) > 1; {
		if s[0] == quote {
			if strings.IndexByte(blanks, s[1]) < 0 {
				break
			}
			return string(text), s[1:], nil
		}
		c, width := unescape(s, quote)
		text, s = append(text, c), s[width:]
	}
	return "", "", errQuotes
}

// unescape reads one byte from s, which is at least two long.
func unescape(s string, quote byte) (c byte, width int) {
	if s[0] != '\\' || quote == '\'' && s[1] != '\'' {
		return s[0], 1
	}
	if s[1] == 'x' && len(s) >= 4 {
		if n, err := strconv.ParseUint(s[2:4], 16, 8); err == nil {
			return byte(n), 4
		}
	}
	if i := strings.IndexByte("nrtba", s[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return s[1], 2
}
