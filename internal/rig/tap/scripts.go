package tap

import (
	"crypto/sha1"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

// scripts keeps the lock's Lua, so that a history can show each script once.
type scripts struct {
	// sent has those of this run, and whether each has been shown.
	sent map[string]bool
	// unshown is by SHA-1.
	unshown map[string]string
}

func digest(source string) string {
	sum := sha1.Sum([]byte(source))
	return hex.EncodeToString(sum[:])
}

// Remember tells the tap of scripts that the servers have from an earlier run.
func (t *Tap) Remember(sources []string) {
	for _, source := range sources {
		t.scripts.unshown[digest(source)] = source
	}
}

// Scripts lists the Lua scripts that the lock has sent, in order.
func (t *Tap) Scripts() []string { return slices.Sorted(maps.Keys(t.scripts.sent)) }

// note returns the source of the script that a command runs, if it is known and has not been shown.
func (s *scripts) note(name string, args []string) (source string) {
	switch {
	case len(args) < 2:
	case name == "SCRIPT" && len(args) > 2 && strings.EqualFold(args[1], "LOAD"):
		if _, known := s.sent[args[2]]; !known {
			s.sent[args[2]], s.unshown[digest(args[2])] = false, args[2]
		}
	case (name == "EVAL" || name == "EVAL_RO") && !s.sent[args[1]]:
		s.sent[args[1]], source = true, args[1]
		delete(s.unshown, digest(source))
	case name == "EVALSHA" || name == "EVALSHA_RO":
		sha := strings.ToLower(args[1])
		source = s.unshown[sha]
		delete(s.unshown, sha)
	}
	return source
}
