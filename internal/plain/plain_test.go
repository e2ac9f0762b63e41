package plain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestText(t *testing.T) {
	assert.Equal(t, `a\x1b[31m\n\u202e\u009b  b`, Text("a\x1b[31m\n\u202e\u009b\tb"))
	assert.Equal(t, "票 é \\ 'x' a\u200cb", Text("票 é \\ 'x' a\u200cb"))
	assert.Equal(t, "\ufffd", Text("\x9b"))
}

func TestLines(t *testing.T) {
	assert.Equal(t, []string{"a", `  b\rc`, ""}, Lines("a\r\n\tb\rc\n\n"))
}

func TestExcerpt(t *testing.T) {
	assert.Equal(t, `票\x1b…`, Excerpt("票\x1b務", 2))
	assert.Equal(t, "票務", Excerpt("票務", 2))
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 999: "999ns", 999_600: "1ms", 1_512_345_678: "1.51s", 250 * time.Millisecond: "250ms", time.Hour: "1h0m0s",
	} {
		assert.Equal(t, want, Duration(d))
	}
}
