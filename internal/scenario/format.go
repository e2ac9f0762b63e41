package scenario

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Version is the newest file format that this package reads.
const Version = 2

const (
	crowdFields = "clients tries backoff work"
	firstFaults = "drop-request hold-request late-request error-reply drop-reply hold-reply pause crash cancel " +
		"latency black-hole reset slice bandwidth slow-close limit-data link-down partition " +
		"flush-scripts evict clock-jump stop restart restart-aof failover"
)

// firstFormat is all that a reader of format 1 knows: for each path, the fields
// or words that it takes there. It never grows, so a scenario that uses anything
// newer is written as format 2.
var firstFormat = map[string]string{
	"":                      "lockrig about lock nodes ttl seed workload faults storm expect",
	".workload":             "script contention sale withdrawals orders stock fenced remember",
	".workload.contention":  "clients rounds names wait work rest extend",
	".workload.sale":        "buyers stock " + crowdFields,
	".workload.withdrawals": "requests balance amount " + crowdFields,
	".workload.orders":      "count copies late work",
	".faults":               "do client call nth command at node until for delay jitter bytes stream by error optional",
	".faults.do":            firstFaults,
	".faults.call":          "acquire extend release renew work read write",
	".faults.until":         "expired rival-granted rival-released self-granted self-released",
	".storm":                "faults over kinds",
	".storm.kinds":          firstFaults,
	".expect": "double-holder wrong-owner-delete wrong-owner-extend false-success oversold duplicate stale-fence " +
		"never-freed unavailable silent-loss dropped-lease orphan late-grant slow-handoff crash",
}

// firstSteps are the steps of format 1.
var firstSteps = regexp.MustCompile(`^(acquire|extend|release|buy|(wait|poll|work|sleep)( \d\S*)?|process .+|` +
	`after (fault|.+ (acquires|is refused|extends|releases|reads|buys|finishes)))$`)

// encode gives the scenario as YAML, in the lowest format whose readers understand it.
// A new meaning for an old spelling is a further condition here.
func (s *Scenario) encode() (*yaml.Node, error) {
	var root yaml.Node
	s.Version = 1
	if err := root.Encode(s); err != nil || inFirstFormat(&root, "") {
		return &root, err
	}
	s.Version = 2
	return &root, root.Encode(s)
}

func inFirstFormat(n *yaml.Node, path string) bool {
	words, limited := firstFormat[path]
	known := func(word string) bool { return !limited || slices.Contains(strings.Fields(words), word) }
	switch {
	case n.Kind == yaml.SequenceNode:
		return !slices.ContainsFunc(n.Content, func(item *yaml.Node) bool { return !inFirstFormat(item, path) })
	case n.Kind == yaml.MappingNode:
		for field := range slices.Chunk(n.Content, 2) {
			if !known(field[0].Value) || !inFirstFormat(field[1], path+"."+field[0].Value) {
				return false
			}
		}
		return true
	case strings.HasPrefix(path, ".workload.script."):
		return firstSteps.MatchString(n.Value)
	}
	word, _, _ := strings.Cut(n.Value, "/") // an expectation ends in its severity
	return known(word)
}
