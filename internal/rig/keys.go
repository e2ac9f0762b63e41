package rig

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/history"
)

// A KeyPattern is the text around the lock's name in a key.
type KeyPattern struct {
	Before, After string
	// Opaque says that the key does not contain the name.
	Opaque bool
}

// lockOf gives the lock that a Redis key belongs to. In the control run every key is a candidate.
func (r *rig) lockOf(key string, cause *history.Event) (string, bool) {
	p := r.Profile
	if p != nil {
		for _, pattern := range p.Keys {
			rest, fitsStart := strings.CutPrefix(key, pattern.Before+r.Prefix)
			name, fitsEnd := strings.CutSuffix(rest, pattern.After)
			if !pattern.Opaque && fitsStart && fitsEnd && r.group.Asked(name) {
				return name, true
			}
		}
		if !slices.Contains(p.Keys, KeyPattern{Opaque: true}) {
			return "", false
		}
	}
	if _, known := r.names[key]; !known && cause != nil {
		r.names[key] = cause.Key
	}
	name, known := r.names[key]
	return name, known
}
