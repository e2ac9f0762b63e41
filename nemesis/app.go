package nemesis

// The calls of an application's buyer. Buy is what the application sends to Redis
// for one request, and Query what it sends over its other links, as to a database.
const (
	Buy   Call = "buy"
	Query Call = "query"
)

// The ends for an application. RivalsWait comes once every other buyer has its
// answer or can get no further. RivalsAnswered also sits out their wait for the lock.
const (
	RivalsWait     End = "rivals-wait"
	RivalsAnswered End = "rivals-answered"
)

// OnBuyers reports whether only an application's buyers make the call.
func (c Call) OnBuyers() bool { return c == Buy || c == Query }

// OnBuyers reports whether only an application's buyers bring the end about.
func (e End) OnBuyers() bool { return e == RivalsWait || e == RivalsAnswered }
