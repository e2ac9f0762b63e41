//go:build unix

package child

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/lockrig/lockrig/internal/subject/wire"
)

const (
	fakeVariable = "LOCKRIG_FAKE_ADAPTER"
	// otherVariable has the script for a cancel event and for setting the clock.
	otherVariable = "LOCKRIG_FAKE_OTHER"
)

func TestMain(m *testing.M) {
	if onInit, ok := os.LookupEnv(fakeVariable); ok {
		fakeAdapter(onInit)
		return
	}
	os.Exit(m.Run())
}

// fakeAdapter follows scripts, whose steps are separated by "|". It takes one for
// each init from onInit, where ";" separates them and the last is repeated. A
// lock's name holds the scripts of its acquire, and of the calls on that lease.
func fakeAdapter(onInit string) {
	scripts := map[string][]string{"": strings.Split(onInit, ";")}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var req wire.Request
		if err := json.Unmarshal(lines.Bytes(), &req); err != nil {
			panic(err)
		}
		if req.Op == "acquire" {
			scripts[req.Lease] = strings.Split(*req.Name, ";")
		}
		if req.Lease == "" && req.Op != wire.OpInit {
			scripts["-"], req.Lease = []string{os.Getenv(otherVariable)}, "-"
		}
		script := scripts[req.Lease][0]
		if len(scripts[req.Lease]) > 1 {
			scripts[req.Lease] = scripts[req.Lease][1:]
		}
		fill := strings.NewReplacer("<id>", strconv.FormatInt(req.ID, 10), "<lease>", req.Lease, "<request>", strconv.Quote(lines.Text()))
		for step := range strings.SplitSeq(script, "|") {
			perform(fill.Replace(step))
		}
	}
}

func perform(step string) {
	switch verb, text, _ := strings.Cut(step, " "); verb {
	case "log":
		fmt.Fprintln(os.Stderr, text)
	case "die":
		os.Exit(7)
	case "nothing":
	case "flood":
		for {
			fmt.Print(strings.Repeat("x", 1<<10))
		}
	default:
		fmt.Println(step)
	}
}
