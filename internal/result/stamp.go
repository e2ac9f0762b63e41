package result

import (
	"cmp"
	"runtime/debug"
	"time"
)

const module = "github.com/lockrig/lockrig"

// Stamp says which lockrig made the result, and when.
func (r *Result) Stamp(version string) {
	r.Version, r.Date = version, time.Now().UTC().Truncate(time.Second)
}

// ModuleVersion is lockrig's version as the Go build recorded it, in the command or in a user's test.
func ModuleVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, dep := range info.Deps {
		if dep.Path == module {
			return cmp.Or(dep.Replace, dep).Version
		}
	}
	return info.Main.Version
}
