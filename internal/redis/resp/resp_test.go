package resp

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// replies maps a frame of every kind to its Brief.
var replies = map[string]string{
	"+OK\r\n":                              "OK",
	"-NOSCRIPT No matching script\r\n":     "NOSCRIPT No matching script",
	"-ERR \x1b[2J\xff\r\n":                 "ERR \ufffd[2J\ufffd",
	":-12\r\n":                             "-12",
	"$4\r\na\r\n\xff\r\n":                  `"a\r\n\xff"`,
	"$0\r\n\r\n":                           `""`,
	"$-1\r\n":                              "(nil)",
	"*-1\r\n":                              "(nil)",
	"_\r\n":                                "(nil)",
	"*0\r\n":                               "[]",
	",1.5\r\n":                             "1.5",
	"#t\r\n":                               "(true)",
	"(12345678901234567890\r\n":            "12345678901234567890",
	"!6\r\nERR no\r\n":                     "ERR no",
	"=6\r\ntxt:hi\r\n":                     `"hi"`,
	"%1\r\n+a\r\n~2\r\n:1\r\n_\r\n":        "{a: [1, (nil)]}",
	">2\r\n$1\r\nm\r\n*1\r\n:2\r\n":        `["m", [2]]`,
	"|1\r\n+a\r\n+b\r\n:7\r\n":             "7",
	"*1\r\n|1\r\n+a\r\n*0\r\n:7\r\n":       "[7]",
	"+" + strings.Repeat("é", 81) + "\r\n": strings.Repeat("é", 79) + "…",
}

func TestFrameWaitsForTheWholeReply(t *testing.T) {
	for frame, brief := range replies {
		for cut := range len(frame) {
			n, err := Frame([]byte(frame[:cut]))
			require.NoError(t, err)
			require.Zero(t, n, "%q", frame[:cut])
		}
		n, err := Frame([]byte(frame + "+next"))
		require.NoError(t, err)
		assert.Len(t, frame, n)
		assert.Equal(t, brief, Brief([]byte(frame)))
	}
}

func TestFrameRefuses(t *testing.T) {
	for input, want := range map[string]string{
		"hello":                              "unknown type",
		"+OK\n":                              "CRLF",
		"$1\r\nabc\r\n":                      "CRLF",
		"$-2\r\n":                            "invalid length",
		"$?\r\n":                             "invalid length",
		"$67108864\r\n":                      "message of more than",
		"*99999999999999999999\r\n":          "message of more than",
		"+" + strings.Repeat("a", MaxLine):   "line of more than",
		strings.Repeat("*1\r\n", MaxDepth+1): "nested",
		strings.Repeat("|1\r\n", MaxDepth+1): "nested",
	} {
		_, err := Frame([]byte(input))
		require.ErrorIs(t, err, ErrProtocol, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestParse(t *testing.T) {
	v, err := Parse([]byte("|1\r\n+a\r\n+b\r\n%1\r\n$1\r\nk\r\n*2\r\n:1\r\n$-1\r\n"))
	require.NoError(t, err)
	list := Value{Kind: Array, Items: []Value{{Kind: Integer, Text: "1"}, {Kind: Bulk, Null: true}}}
	assert.Equal(t, Value{Kind: Map, Items: []Value{{Kind: Bulk, Text: "k"}, list}}, v)

	for _, bad := range []string{"", "*60000000\r\n", ":1\r\n:2\r\n"} {
		_, err := Parse([]byte(bad))
		assert.ErrorIs(t, err, ErrProtocol, bad)
	}
}

func TestAppendValueKeepsALineOnOneLine(t *testing.T) {
	assert.Equal(t, "-a  b\r\n", string(AppendValue(nil, Value{Kind: Error, Text: "a\r\nb"})))
}

var requests = map[string][]string{
	"*2\r\n$3\r\nGET\r\n$2\r\n\r\n\r\n": {"GET", "\r\n"},
	"*0\r\n":                            nil,
	"\r\n":                              nil,
	"PING\n":                            {"PING"},
	` SET  k"a b\x41\n\"" 'it\'s\n' ""` + "\r\n": {"SET", "ka bA\n\"", `it's\n`, ""},
}

func TestCommand(t *testing.T) {
	for request, want := range requests {
		for cut := range len(request) {
			_, n, err := Command([]byte(request[:cut]))
			require.NoError(t, err)
			require.Zero(t, n, "%q", request[:cut])
		}
		args, n, err := Command([]byte(request + "*1"))
		require.NoError(t, err)
		assert.Len(t, request, n)
		assert.Equal(t, want, args)
	}
	for _, bad := range []string{"*1\r\n:1\r\n", "*1\r\n$-1\r\n", "*x\r\n", "GET \"k\r\n", "GET 'k'x\n", strings.Repeat("a", MaxLine)} {
		_, _, err := Command([]byte(bad))
		assert.ErrorIs(t, err, ErrProtocol)
	}
}

func FuzzReply(f *testing.F) {
	for frame := range replies {
		f.Add([]byte(frame))
	}
	f.Fuzz(func(t *testing.T, buf []byte) {
		brief := Brief(buf)
		require.True(t, utf8.ValidString(brief))
		require.LessOrEqual(t, utf8.RuneCountInString(brief), briefWidth)
		require.False(t, strings.ContainsFunc(brief, unicode.IsControl))

		n, _ := Frame(buf)
		v, err := Parse(buf[:n])
		require.Equal(t, n == 0, err != nil)
		if n == 0 {
			return
		}
		short, err := Frame(buf[:n-1])
		require.NoError(t, err)
		require.Zero(t, short)

		written := AppendValue(nil, v)
		again, err := Parse(written)
		require.NoError(t, err)
		require.Equal(t, written, AppendValue(nil, again))
	})
}

func FuzzCommand(f *testing.F) {
	for request := range requests {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, buf []byte) {
		args, n, err := Command(buf)
		if err != nil || n == 0 {
			require.Empty(t, args)
			return
		}
		written := AppendCommand(nil, args...)
		again, n, err := Command(written)
		require.NoError(t, err)
		require.Len(t, written, n)
		require.Equal(t, args, again)
	})
}
