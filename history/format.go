package history

// Version is the file format that this package writes, unless a reader of that format would misjudge the history.
const Version = 1

// newestVersion is the newest file format that this package reads.
const newestVersion = 2

// version is the lowest format whose readers judge such a history rightly. A
// reader of format 1 skips what it does not know, so whatever changes a verdict
// is listed here. The header alone decides, as it is written before the events.
func (h Header) version() int {
	switch {
	case h.Threads, h.ClientClocks:
	case h.Topology != "":
	case h.Copies != 0:
	case h.Skew != 0:
	case h.SeveralHolders() || h.Reentrant:
	default:
		return Version
	}
	return 2
}
