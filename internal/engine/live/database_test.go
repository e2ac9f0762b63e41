package live

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

func TestAUsersServerIsReachedInOneDatabase(t *testing.T) {
	for command, want := range map[string]string{
		"select|0":                           "SELECT|2",
		"SET|k|select":                       "SET|k|select",
		"COPY|a|db":                          "COPY|a|db",
		"EVAL|return select('#', 1)|0":       "EVAL|return select('#', 1)|0",
		"COPY|a|b|db|0":                      "COPY with DB",
		"move|k|0":                           "MOVE",
		"FLUSHALL":                           "FLUSHALL",
		"RESET":                              "RESET",
		"EVAL|redis.call('select', 1)|0":     "a script that calls SELECT",
		`SCRIPT|LOAD|redis.pcall( "MOVE",1)`: "a script that calls MOVE",
	} {
		var refusal error
		upstream := newSocket()
		oneDatabase{Conn: upstream, db: 2, refuse: func(err error) { refusal = err }}.Write(resp.AppendCommand(nil, strings.Split(command, "|")...))
		if strings.Contains(want, "|") {
			assert.NoError(t, refusal)
			assert.Equal(t, string(resp.AppendCommand(nil, strings.Split(want, "|")...)), string(upstream.queue[0]))
		} else {
			assert.ErrorContains(t, refusal, "sends "+want+",")
			assert.Empty(t, upstream.queue)
		}
	}
}
