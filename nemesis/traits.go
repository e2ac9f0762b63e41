package nemesis

// Traits are all that is known of a kind of fault.
type Traits struct {
	Kind   Kind
	Target Target
	// Ending says how it ends if its Fault does not.
	Ending Ending
	// Words say what happened, for a story.
	Words string
	// Needs is what the lock or the engine must be able to do, if anything.
	Needs Need
	// DuringCall marks a fault on a client that needs a lock call in flight.
	DuringCall bool
	// HoldsRequest says that a request reaches the server when the fault ends.
	HoldsRequest bool
	// LosesData says that a server may forget keys, which excuses a second holder.
	LosesData bool
	// Effect tells the checker how to weigh it.
	Effect Effect
	// StopsServer says that the server goes down, and Once that its node can then take no other such fault.
	StopsServer, Once bool
	// Samples are the parameters with which a search tries a link or server fault. Do not change them.
	Samples []Fault

	// requires are the parameters that it must have, and takes the others that it may.
	requires, takes parameters
	// draw fills in the parameters for a storm.
	draw func(*Fault, dice)
}

// A Target is what a kind of fault is aimed at.
type Target int

// The targets.
const (
	OnCommand Target = iota
	OnClient
	OnLink
	OnServer
)

// An Ending says how a kind of fault ends by default.
type Ending int

// The endings: it has no length; it lasts until the client's key has expired; it lasts until the workload is over.
const (
	AtOnce Ending = iota
	WhenExpired
	WhenHealed
)

// An Effect is what a fault does to a lock, where that bears on what it excuses.
type Effect int

// The effects.
const (
	// Disrupts is the default: while it lasts, the lock need not reach the node or renew in time.
	Disrupts Effect = iota
	// Delays adds a known time to each round trip.
	Delays
	// RefusesCommand gives one command an error, which a lock is expected to survive.
	RefusesCommand
	// ForgetsScripts costs an error for each script, and excuses no more than that.
	ForgetsScripts
	// PausesClient stops a client's timers, and KillsClient ends its holds.
	PausesClient
	KillsClient
	// EvictsKeys, ExpiresKeys and ReplacesServer lose data in other ways than a
	// restart does. The witness cannot follow a server's replacement.
	EvictsKeys
	ExpiresKeys
	ReplacesServer
	// MovesClock changes what a client's wall clock reads, and none of its timers.
	MovesClock
	// PromotesReplica loses what the replica lacked, and SplitsBrain what the old primary goes on to write.
	PromotesReplica
	SplitsBrain
	// CopiesEmptyPrimary loses the keys on every server.
	CopiesEmptyPrimary
)

// A Need is something that not every lock or engine can do.
type Need string

// The needs.
const (
	NeedsPause   Need = "pause"
	NeedsCancel  Need = "cancel"
	NeedsClock   Need = "clock"
	NeedsReplica Need = "replica"

	NeedsTopology Need = "topology"
	NeedsSentinel Need = "sentinel"
	NeedsCluster  Need = "cluster"
)

// parameters is a set of a Fault's optional fields.
type parameters uint8

const (
	withDelay parameters = 1 << iota
	withJitter
	withBytes
	withStream
	withBy
	withError
	withOffset
)
