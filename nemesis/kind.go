package nemesis

import (
	"slices"

	"github.com/lockrig/lockrig/internal/suggest"
	"github.com/lockrig/lockrig/span"
)

// A Kind is what a fault does.
type Kind string

// The kinds, by what they are aimed at.
const (
	DropRequest Kind = "drop-request"
	HoldRequest Kind = "hold-request"
	LateRequest Kind = "late-request"
	ErrorReply  Kind = "error-reply"
	DropReply   Kind = "drop-reply"
	HoldReply   Kind = "hold-reply"

	Pause       Kind = "pause"
	Crash       Kind = "crash"
	Cancel      Kind = "cancel"
	ClientClock Kind = "client-clock"

	Partition Kind = "partition"
	BlackHole Kind = "black-hole"
	LinkDown  Kind = "link-down"
	Reset     Kind = "reset"
	Latency   Kind = "latency"
	Slice     Kind = "slice"
	Bandwidth Kind = "bandwidth"
	SlowClose Kind = "slow-close"
	LimitData Kind = "limit-data"

	FlushScripts Kind = "flush-scripts"
	Evict        Kind = "evict"
	ClockJump    Kind = "clock-jump"
	Restart      Kind = "restart"
	RestartAOF   Kind = "restart-aof"
	Stop         Kind = "stop"
	Failover     Kind = "failover"

	LagReplica     Kind = "lag-replica"
	StallReplica   Kind = "stall-replica"
	KillPrimary    Kind = "kill-primary"
	IsolatePrimary Kind = "isolate-primary"
	RestartPrimary Kind = "restart-primary"
	StopSentinel   Kind = "stop-sentinel"
	StaleSentinel  Kind = "stale-sentinel"
	MoveSlot       Kind = "move-slot"
)

var halfLease, pastLease = span.TTLs(0.5), span.TTLs(1.2)

// table is the one description of each kind. What a kind does is in the
// injector, or for a link fault in each engine.
var table = []Traits{
	{Kind: DropRequest, Target: OnCommand, Words: "request dropped, connection cut"},
	{Kind: HoldRequest, Target: OnCommand, Ending: WhenExpired, Words: "request held", HoldsRequest: true},
	{Kind: LateRequest, Target: OnCommand, Ending: WhenExpired, Words: "request held, connection cut", HoldsRequest: true},
	{Kind: ErrorReply, Target: OnCommand, Effect: RefusesCommand, Words: "answered with an error", takes: withError},
	{Kind: DropReply, Target: OnCommand, Words: "reply dropped, connection cut"},
	{Kind: HoldReply, Target: OnCommand, Ending: WhenExpired, Words: "reply held"},

	{Kind: Pause, Target: OnClient, Effect: PausesClient, Ending: WhenExpired, Words: "client paused", Needs: NeedsPause},
	{Kind: Crash, Target: OnClient, Effect: KillsClient, Words: "client crashed"},
	{Kind: Cancel, Target: OnClient, Words: "call cancelled", Needs: NeedsCancel, DuringCall: true},
	{
		Kind: ClientClock, Target: OnClient, Effect: MovesClock, Words: "client's clock set", Needs: NeedsClock, requires: withOffset,
		draw: func(f *Fault, d dice) { *[]*span.Span{&f.Ahead, &f.Behind}[d.IntN(2)] = d.leases(0.2, 3) },
	},

	{Kind: Partition, Target: OnLink, Ending: WhenHealed, Words: "partitioned", Samples: []Fault{{For: pastLease}}},
	{
		Kind: BlackHole, Target: OnLink, Ending: WhenHealed, Words: "link swallows all bytes one way", takes: withStream,
		Samples: []Fault{{Stream: Downstream, For: pastLease}},
	},
	{Kind: LinkDown, Target: OnLink, Ending: WhenHealed, Words: "link down", Samples: []Fault{{For: pastLease}}},
	{
		Kind: Reset, Target: OnLink, Ending: WhenHealed, Words: "link resets connections", takes: withStream | withDelay,
		Samples: []Fault{{For: halfLease}},
	},
	{
		Kind: Latency, Target: OnLink, Effect: Delays, Ending: WhenHealed, Words: "link slowed", requires: withDelay,
		takes:   withStream | withJitter,
		Samples: []Fault{{Stream: Downstream, Delay: halfLease}},
		draw:    func(f *Fault, d dice) { f.Delay, f.Jitter = d.leases(0.05, 1.3), d.leases(0, 0.05) },
	},
	{
		Kind: Slice, Target: OnLink, Ending: WhenHealed, Words: "link slices bytes", takes: withStream | withDelay | withBytes,
		Samples: []Fault{{Stream: Downstream, Bytes: 2}},
	},
	{
		Kind: Bandwidth, Target: OnLink, Ending: WhenHealed, Words: "link throttled", requires: withBytes, takes: withStream,
		draw: func(f *Fault, d dice) { f.Bytes = 1000 * (1 + d.IntN(8)) },
	},
	{
		Kind: SlowClose, Target: OnLink, Ending: WhenHealed, Words: "link is slow to close", requires: withDelay, takes: withStream,
		draw: func(f *Fault, d dice) { f.Delay = d.leases(0.05, 0.5) },
	},
	{
		Kind: LimitData, Target: OnLink, Ending: WhenHealed, Words: "link cuts connections after some bytes", requires: withBytes,
		takes: withStream,
		draw:  func(f *Fault, d dice) { f.Bytes = 1 + d.IntN(400) },
	},

	{Kind: FlushScripts, Target: OnServer, Effect: ForgetsScripts, Words: "server's scripts flushed", Samples: []Fault{{}}},
	{Kind: Evict, Target: OnServer, Effect: EvictsKeys, Words: "key evicted", LosesData: true, Samples: []Fault{{}}},
	{
		Kind: ClockJump, Target: OnServer, Effect: ExpiresKeys, Words: "server's clock jumps forward", LosesData: true, takes: withBy,
		Samples: []Fault{{By: span.TTLs(0.8)}},
		draw:    func(f *Fault, d dice) { f.By = d.leases(0.2, 1.2) },
	},
	{Kind: Restart, Target: OnServer, Words: "server restarted empty", LosesData: true, StopsServer: true, Samples: []Fault{{}}},
	{Kind: RestartAOF, Target: OnServer, Words: "server restarted from its append-only file", StopsServer: true, Samples: []Fault{{}}},
	{
		Kind: Stop, Target: OnServer, Ending: WhenHealed, Words: "server stopped, to come back empty", LosesData: true, StopsServer: true,
		Samples: []Fault{{For: pastLease}},
	},
	{
		Kind: Failover, Target: OnServer, Effect: ReplacesServer, Words: "a lagging replica promoted", Needs: NeedsReplica, LosesData: true,
		StopsServer: true, Once: true,
		Samples: []Fault{{}},
	},

	{
		Kind: LagReplica, Target: OnServer, Ending: WhenHealed, Words: "replication lags", Needs: NeedsTopology, requires: withDelay,
		draw: func(f *Fault, d dice) { f.Delay = d.leases(0.05, 1.3) },
	},
	{Kind: StallReplica, Target: OnServer, Ending: WhenHealed, Words: "replication stalls", Needs: NeedsTopology},
	{
		Kind: KillPrimary, Target: OnServer, Effect: PromotesReplica, Ending: WhenHealed,
		Words: "primary killed, to come back as a replica", Needs: NeedsTopology,
		LosesData: true, StopsServer: true, Once: true,
	},
	{
		Kind: IsolatePrimary, Target: OnServer, Effect: SplitsBrain, Ending: WhenHealed,
		Words: "primary cut off with one client, and replaced", Needs: NeedsTopology,
		LosesData: true, StopsServer: true, Once: true,
	},
	{
		Kind: RestartPrimary, Target: OnServer, Effect: CopiesEmptyPrimary, Words: "primary restarted empty, and copied by its replica",
		Needs:     NeedsTopology,
		LosesData: true, StopsServer: true, Once: true,
	},
	{Kind: StopSentinel, Target: OnServer, Ending: WhenHealed, Words: "the first sentinel is down", Needs: NeedsSentinel},
	{Kind: StaleSentinel, Target: OnServer, Ending: WhenHealed, Words: "the first sentinel hears no news", Needs: NeedsSentinel},
	{Kind: MoveSlot, Target: OnServer, Ending: WhenHealed, Words: "the lock's slot moves to another shard",
		Needs: NeedsCluster, Once: true},
}

// Kinds lists every kind.
func Kinds() []Kind {
	all := make([]Kind, len(table))
	for i := range table {
		all[i] = table[i].Kind
	}
	return all
}

// Traits describes the kind. It is the zero value for one that is not known.
func (k Kind) Traits() Traits {
	if i := slices.IndexFunc(table, func(t Traits) bool { return t.Kind == k }); i >= 0 {
		return table[i]
	}
	return Traits{}
}

// Target is what the kind is aimed at.
func (k Kind) Target() Target { return k.Traits().Target }

// Lasts reports whether the kind has an end as well as a start.
func (k Kind) Lasts() bool { return k.Traits().Ending != AtOnce }

// UnmarshalText accepts only a known kind.
func (k *Kind) UnmarshalText(text []byte) (err error) {
	*k, err = suggest.OneOf("fault", string(text), Kinds()...)
	return err
}
