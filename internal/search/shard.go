package search

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/scenario"
)

// A Shard is the Index-th of Count parts of a search, from one. The zero value is the whole.
type Shard struct{ Index, Count int }

// ParseShard reads "i/n".
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	i, _ := strconv.Atoi(index)
	n, _ := strconv.Atoi(count)
	if i < 1 || i > n {
		return Shard{}, fmt.Errorf("%q is not i/n with i from 1 to n, such as 2/4", text)
	}
	return Shard{i, n}, nil
}

func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// has goes by what a case is, and not by its place: live, the recordings of two shards may differ by a command.
func (s Shard) has(sc scenario.Scenario) bool {
	return s.Count == 0 || int64(crc32.ChecksumIEEE(fmt.Append(nil, sc.Workload.Script, sc.Faults)))%int64(s.Count) == int64(s.Index-1)
}

// nth spreads the shard's own 0, 1, 2 ... over numbers that no other shard has.
func (s Shard) nth(i int) int64 { return int64(i)*int64(max(s.Count, 1)) + int64(max(s.Index-1, 0)) }
