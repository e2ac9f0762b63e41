package checker

// unsafeCauses are those that show in a lock's commands before they do harm.
var unsafeCauses = []cause{
	causeCheckThenSet, causeBlindSet, causeNoTTL, causeAcquireRetimed,
	causeBlindDelete, causeCheckThenDelete, causeBlindExtend, causeCheckThenExtend,
	{"ttl-set-afterwards", "the key and its TTL are set by separate commands", fixAtomicSet},
	{"deadline-in-value", "one client's clock writes the deadline, and another's reads it",
		"let the server expire the key: SET with NX and PX"},
	{"shared-token", "clients that compete for the lock use the same token", fixFreshToken},
}

// Unsafe is the warning that a lock's commands show a cause of harm, for the
// caller to say where. It has no Cause or Fix unless causeID names such a cause.
func Unsafe(causeID string) Finding {
	f := Finding{Anomaly: UnsafePattern, Severity: Warning, Avoidable: Avoidable, CauseID: causeID, Count: 1, Culprit: -1}
	for _, why := range unsafeCauses {
		if why.id == causeID {
			f.Cause, f.Fix = why.text, why.fix
		}
	}
	return f
}
