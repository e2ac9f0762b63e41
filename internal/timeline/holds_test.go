package timeline

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/history"
)

const ms = time.Millisecond

// readLines reads events such as "5 A invoke acquire", with times in milliseconds and a TTL of 100.
func readLines(t *testing.T, lines string) *Timeline {
	text := `{"lockrig":1,"ttl_ms":100}` + "\n"
	for line := range strings.SplitSeq(lines, ";") {
		w := strings.Fields(line)
		at, err := strconv.Atoi(w[0])
		require.NoError(t, err)
		text += `{"time":` + strconv.Itoa(at*int(ms)) + `,"process":"` + w[1] + `","type":"` + w[2] + `","f":"` + w[3] + `"}` + "\n"
	}
	h, err := history.Read(strings.NewReader(text), "test")
	require.NoError(t, err)
	return ReadAll(h)
}

func TestTheFirstHold(t *testing.T) {
	const granted, rival = "0 A invoke acquire; 10 A ok acquire", "; 104 B invoke acquire; 106 B ok acquire"
	for name, c := range map[string]struct {
		then                 string
		end, deadline        time.Duration
		abandoned, overtaken bool
	}{
		"released":                     {then: "; 20 A invoke release; 21 A ok release", end: 20, deadline: 110},
		"extended":                     {then: "; 50 A invoke extend; 52 A ok extend; 60 A invoke release", end: 60, deadline: 152},
		"refused an extend":            {then: "; 50 A invoke extend; 52 A fail extend", end: 52, deadline: 110},
		"told of a loss":               {then: "; 30 A info lost", end: 30, deadline: 110},
		"silent":                       {end: 10, deadline: 110, abandoned: true},
		"silent, and followed":         {then: rival, end: 10, deadline: 104, abandoned: true},
		"crashed":                      {then: "; 40 A info crash" + rival, end: 40, deadline: 104, abandoned: true},
		"crashed after a rival's turn": {then: rival + "; 120 A info crash", end: 10, deadline: 104, abandoned: true},
		"overtaken":                    {then: rival + "; 120 A invoke release", end: 120, deadline: 104, overtaken: true},
	} {
		tl := readLines(t, granted+c.then)
		h := tl.Holds()[0]
		assert.Equal(t, c.end*ms, tl.Events[h.End].Time, name)
		assert.Equal(t, c.deadline*ms, h.Deadline, name)
		assert.Equal(t, c.abandoned, h.Abandoned, name)
		assert.Equal(t, c.overtaken, h.Overtaken(), name)
	}
}

func TestStats(t *testing.T) {
	tl := readLines(t, `0 A invoke acquire; 1 A ok acquire; 110 B invoke acquire; 111 B ok acquire; 120 A invoke release
		; 130 B info crash; 220 P invoke acquire; 221 P ok acquire`)
	assert.Equal(t, Stats{Holds: 2, Overtaken: 1, Waits: []time.Duration{91 * ms}}, tl.Stats("P"))
}
