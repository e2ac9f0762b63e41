package lock

import "embed"

// The linker leaves these out of a program that does not call Source.
//
//go:embed reference.go renewing.go fenced.go redlock.go replicated.go
var sources embed.FS

// Source is the file that holds what is particular to the lock named
// reference, renewing, fenced, redlock or replicated.
func Source(name string) (filename, code string, ok bool) {
	text, err := sources.ReadFile(name + ".go")
	if err != nil {
		return "", "", false
	}
	return "lock/" + name + ".go", string(text), true
}
