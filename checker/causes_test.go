package checker

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockrig/lockrig/history"
)

func TestACauseNeedsItsEvidence(t *testing.T) {
	const (
		bTook = aHolds + `key expired 101; B acquire 110-112 ok; key created 111 by=B.acquire.B1 id=1
			command 111 by=B.acquire id=1 text=SET,k,token-b,NX,PX,100;`
		aDeletes = bTook + "A release 105-130 ok; key deleted 120 by=A.release.A1 id=9;"
		aLate    = bTook + "A release 50-130 ok; key deleted 120 by=A.release.A1 id=9;"
		del      = "command 120 by=A.release id=9 text=DEL,k;"
		bWrites  = "B acquire 5-32 ok; key overwritten 31 by=B.acquire.B1 id=9;" + aHolds
		both     = twice + " " + wrongDelete
		noKey    = "false-success/violation"
	)
	tell(t, []story{
		{name: "no commands", header: witnessed, lines: aDeletes, want: wrongDelete, why: causeChangedRivalKey},
		{name: "the rival's token", header: witnessed, lines: aDeletes + "command 120 by=A.release id=9 text=EVALSHA,abcdef1,1,k,token-b", want: wrongDelete, why: causeSharedToken},
		{name: "its own token", header: witnessed, lines: aDeletes + "command 120 by=A.release id=9 text=EVALSHA,abcdef1,1,k,token-a", want: wrongDelete, why: causeScriptMatched},
		{name: "a check that saw the rival", header: witnessed, lines: aDeletes + del + "command 116 by=A.release id=8 text=GET,k", want: wrongDelete, why: causeCheckMatched},
		{name: "SELECT is no check", header: witnessed, lines: aLate + del + "command 51 by=A.release id=8 text=SELECT,3", want: wrongDelete, why: causeBlindDelete},
		{
			name: "a watched check", header: witnessed, want: wrongDelete, why: causeChangedRivalKey,
			lines: aLate + "command 120 by=A.release id=9 text=DEL,k reply=QUEUED;" +
				"command 51 by=A.release id=7 text=WATCH,k; command 52 by=A.release id=8 text=GET,k",
		},
		{
			name: "a transaction is quoted by its write", header: witnessed, want: wrongDelete, why: causeCheckThenDelete,
			guilty: "DEL k, A's release",
			lines: aLate + "command 51 by=A.release id=6 text=GET,k; command 119 by=A.release id=7 text=MULTI;" +
				"command 119 by=A.release id=8 text=DEL,k reply=QUEUED; command 120 by=A.release id=9 text=EXEC",
		},
		{
			name: "a watch with no transaction", header: witnessed, want: wrongDelete, why: causeCheckThenDelete,
			lines: aLate + del + "command 51 by=A.release id=7 text=WATCH,k; command 52 by=A.release id=8 text=GET,k",
		},
		{
			name: "a watch that comes too late", header: witnessed, want: wrongDelete, why: causeCheckThenDelete,
			lines: aLate + del + "command 51 by=A.release id=7 text=GET,k; command 52 by=A.release id=8 text=WATCH,k",
		},
		{name: "a script that overwrites", header: witnessed, lines: bWrites + "command 31 by=B.acquire id=9 text=EVALSHA,abcdef1,1,k,b", want: both, why: causeScriptOverwrote},
		{
			name: "a write after a refusal", header: witnessed, want: both, why: causeWriteAfterRefusal,
			lines: bWrites + "command 6 by=B.acquire id=8 text=SET,k,b,NX; command 31 by=B.acquire id=9 text=PSETEX,k,100,b",
		},
		{name: "an error taken for a yes", header: witnessed, lines: "A acquire 0-2 ok; command 1 info by=A.acquire text=SET", want: noKey, why: causeErrorIgnored},
		{
			name: "a rival's token taken for its own", header: witnessed, want: twice + " " + noKey, why: causeSharedToken,
			lines: `A acquire 0-2 ok; key created 1 by=A.acquire.A1 id=1; command 1 by=A.acquire id=1 text=SET,k,same,NX,GET
				B acquire 30-32 ok; command 31 by=B.acquire id=2 text=SET,k,same,NX,GET reply=same`,
		},
		{
			name: "a grant on the last lease's key", header: witnessed, want: twice, why: causeOldKey,
			lines: aHolds + "A release 10-11 info; A acquire 50-52 ok until=149; key expired 101; B acquire 110-112 ok; key created 111 by=B.acquire.B1",
		},
		{
			name: "the last lease's key expired as a new one was made", header: witnessed, want: twice + " orphan/warning", why: causeShortKey,
			lines: aHolds + "A release 10-11 info; A acquire 100-103 ok; key expired 101; key created 102 by=A.acquire.A2 ttl=20; " +
				"key expired 122; B acquire 130-132 ok; key created 131 by=B.acquire.B1",
		},
		{name: "an extend that does nothing", header: witnessed, lines: bFollows + "A extend 50-52 ok until=150", want: twice, why: causeIdleExtend},
		{
			name: "a short key under a stated deadline", header: witnessed, want: twice, why: causeShortKey,
			lines: "A acquire 0-2 ok until=99; key created 1 by=A.acquire.A1 ttl=20; key expired 21;" + bAt30,
		},
		{
			name: "a watchdog that deletes", header: renewing, lines: aHolds + "key deleted 20 by=A.renew.A1;" + bAt30,
			want: twice, why: causeOwnKeyDeleted,
		},
		{name: "a hang", lines: "B acquire 0-1 ok; A acquire 2-; command 3 by=A.acquire; A crash 5000", want: "crash/warning", why: causeHung},
		{
			name: "a wait with no end", want: "crash/warning", why: causeNeverGivesUp, guilty: "BLPOP signal 1, A's acquire",
			lines: "B acquire 0-1 ok; A acquire 2-; command 4900 by=A.acquire text=BLPOP,signal,1; A crash 5000",
		},
		{name: "with no timeout", lines: "B acquire 0-1 ok; A acquire 2-; A crash 5000; command 5001 info by=A.acquire sent=3", want: "crash/warning", why: causeNoTimeout},
	})
}

func TestAvoidableWarnings(t *testing.T) {
	const awaited = `A acquire 0-106 ok; key created 1 by=A.acquire.A1 id=1; B acquire 20-21 no; key expired 101
		key created 105 by=A.acquire.A1 id=2; A release 110-112 ok; key deleted 111 by=A.release.A1;`
	const (
		orphan  = "orphan/warning"
		late    = "late-grant/warning"
		blocks  = "C acquire 20-21 no; key expired 101; B acquire 110-112 ok; key created 111 by=B.acquire.B1;"
		refused = "A acquire 0-9 no; key created 1 by=A.acquire.A1 id=1; fault drop-reply 1-1 client=A id=1;" + blocks
		freed   = aHolds + "A release 10-12 ok; key deleted 11 by=A.release.A1; B acquire 5-102 ok; key created 101 by=B.acquire.B1;"
		slow    = "A acquire 0-150 ok; key created 1 by=A.acquire.A1; key expired 101;"
	)
	tell(t, []story{
		{name: "a key left by a hidden retry", header: witnessed, lines: refused, want: orphan, why: causeOrphanedAcquire, avoidable: Avoidable},
		{name: "a clean-up that could not get through", header: witnessed, lines: refused + "fault partition 2-50 client=A", want: orphan, why: causeOrphanedAcquire, avoidable: Unavoidable},
		{
			name: "a request that came after its call", header: witnessed, want: orphan, why: causeOrphanedAcquire, avoidable: Unavoidable,
			lines: "A acquire 0-3 info; key created 5 by=A.acquire.A1 sent=1;" + blocks,
		},
		{name: "an answer given up on in time", header: witnessed, lines: awaited + "command 50 info by=A.acquire.A1 id=1 sent=1", want: orphan, why: causeOrphanedAcquire, avoidable: Avoidable},
		{name: "and at the key's end", header: witnessed, lines: awaited + "command 97 info by=A.acquire.A1 id=1 sent=1", want: orphan, why: causeOrphanedAcquire, avoidable: Unavoidable},
		{
			name: "a call on a machine that stalls", header: witnessed, want: orphan, why: causeOrphanedAcquire, avoidable: Unavoidable,
			lines: "A acquire 0-9 no; stall 0-2; key created 4 by=A.acquire.A1; C acquire 20-21 no; key expired 104; B acquire 110-112 ok; key created 111 by=B.acquire.B1",
		},
		{name: "a release that leaves its key", header: witnessed, lines: aHolds + "A release 10-12 ok;" + blocks, want: orphan, why: causeIdleRelease, avoidable: Avoidable},
		{
			name: "a release that met a fault", header: witnessed, want: orphan, why: causeOrphanedRelease, avoidable: Unavoidable,
			lines: aHolds + "A release 10-12 info; fault error-reply 11-11 client=A;" + blocks,
		},
		{name: "a slow reply", header: witnessed, lines: slow + "command 149 by=A.acquire sent=1", want: late, why: causeLateGrant, avoidable: Avoidable},
		{name: "a pause after the reply", header: witnessed, lines: slow + "command 2 by=A.acquire sent=1; fault pause 3-149 client=A", want: late, why: causeLateUnseen, avoidable: Unavoidable},
		{name: "a fresh key with a stale deadline", header: witnessed, lines: "A acquire 0-150 ok until=99; key created 149 by=A.acquire.A1"},
		{
			name: "whose deadline counts the wait", header: witnessed, want: late, why: causeWaitCounted, avoidable: Avoidable,
			lines: "A acquire 0-150 ok until=99; command 1 by=A.acquire; command 149 by=A.acquire; key created 149 by=A.acquire.A1",
		},
		{
			name: "unless a fault made it ask again", header: witnessed,
			lines: "A acquire 0-150 ok until=99; command 1 by=A.acquire; fault reset 2-3 client=A;" +
				"command 149 by=A.acquire; key created 149 by=A.acquire.A1",
		},
		{name: "an old key with one", header: witnessed, lines: "A acquire 0-100 ok until=99; key created 1 by=A.acquire.A1", want: late, why: causeLateGrant, avoidable: Avoidable},
		{name: "a lost wake-up", header: witnessed, lines: freed, want: "slow-handoff/warning", why: causeSlept, avoidable: Avoidable},
		{
			name: "a swallowed request", header: witnessed, want: "slow-handoff/warning", why: causeUnanswered, avoidable: Unavoidable,
			lines: freed + "fault black-hole 5-8 client=B; command 100 info by=B.acquire sent=6 text=SET",
		},
		{name: "or one that never showed", header: witnessed, lines: freed + "fault partition 4-20 client=B", want: "slow-handoff/warning", why: causeUnanswered, avoidable: Unavoidable},
		{
			name: "a waiter that has been answered since", header: witnessed, want: "slow-handoff/warning", why: causeSlept, avoidable: Avoidable,
			lines: freed + "fault partition 4-8 client=B; command 9 by=B.acquire",
		},
		{
			name: "a loss after a release in doubt", header: history.Header{Renews: true, SignalsLoss: true}, want: "silent-loss/warning", why: causeFalseAlarm, avoidable: Avoidable,
			lines: "A acquire 0-1 ok; A release 50-51 info; A lost 90 lease=A1",
		},
		{name: "or after a refused one", header: history.Header{Renews: true, SignalsLoss: true}, lines: "A acquire 0-1 ok; A release 50-51 no; A lost 90 lease=A1"},
	})
}

func TestAnAvoidableWarningDoesNotHideBehindAnother(t *testing.T) {
	h := story{header: witnessed, lines: `A acquire 0-3 info; key created 5 by=A.acquire.A1 sent=1; C acquire 20-21 no; key expired 105
		B acquire 200-209 no; key created 201 by=B.acquire.B1; C acquire 220-221 no; key expired 301; C acquire 310-312 ok; key created 311 by=C.acquire.C3`}.history()
	findings := Check(t.Context(), h, Budget{}).Findings
	require.Len(t, findings, 2)
	assert.Equal(t, findings[0].CauseID, findings[1].CauseID)
	assert.Equal(t, []Avoidability{Unavoidable, Avoidable}, []Avoidability{findings[0].Avoidable, findings[1].Avoidable})
	assert.Empty(t, findings[0].Fix)
	assert.NotEmpty(t, findings[1].Fix)
}
