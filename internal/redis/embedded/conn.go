package embedded

import (
	"github.com/lockrig/lockrig/internal/redis/resp"
	"github.com/lockrig/lockrig/internal/rig/witness"
)

// A Conn is one client's connection.
type Conn struct {
	server *Server
	id     int
	peer   string
	send   func([]byte)
	hangUp func()
	input  []byte // received and not yet run

	name     string
	db       int
	resp3    bool
	quitting bool
	closed   bool
	atomic   bool // in a script or EXEC, where nothing may block
	inScript bool

	// What the next observation will carry.
	unreported []string
	changes    []witness.Change
	fields     *witness.Fields

	transaction *transaction
	watched     []key
	watchBroken bool
	channels    []string
	patterns    []string
	blocked     *wait
}

// Peer is the name under which the connection's commands are observed.
func (c *Conn) Peer() string { return c.peer }

// Feed takes request bytes in any slicing and runs the commands that they
// complete. It does not keep b. A closed connection ignores it.
func (c *Conn) Feed(b []byte) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.closed {
		return
	}
	if len(c.input) == 0 {
		c.input = append(c.input, c.consume(b)...)
	} else {
		c.input = append(c.input, b...)
		c.catchUp()
	}
	if len(c.input) > resp.MaxSize {
		c.refuse("ERR too much input behind a blocked command")
	}
	c.server.settle()
}

// Close ends the connection from the client's side, so hangUp is not called.
func (c *Conn) Close() {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.release()
}

// catchUp runs the input that has been waiting.
func (c *Conn) catchUp() {
	if rest := c.consume(c.input); len(rest) < len(c.input) {
		c.input = append(c.input[:0], rest...)
	}
}

// consume runs commands until the connection blocks, and returns the rest of b.
func (c *Conn) consume(b []byte) []byte {
	for !c.closed {
		if len(b) == 0 || c.blocked != nil {
			return b
		}
		args, n, err := resp.Command(b)
		switch {
		case err != nil:
			c.refuse("ERR " + err.Error())
		case n == 0:
			return b
		case len(args) > 0:
			c.handle(args)
		}
		b = b[n:]
	}
	return nil
}

// handle answers one request.
func (c *Conn) handle(args []string) {
	c.server.tick()
	cmd, refusal := c.admit(args)
	switch {
	case cmd == nil:
		c.unreported = args
		c.report()
		c.spoilTransaction()
		c.reply(refusal)
	case c.transaction != nil && cmd.flags&neverQueued == 0:
		c.reply(c.enqueue(cmd, args))
	default:
		c.reply(c.run(cmd, args))
	}
	c.server.serveWaiters()
	if c.quitting {
		c.drop()
	}
}

func (c *Conn) admit(args []string) (*command, resp.Value) {
	cmd, refusal := lookUp(args)
	if cmd != nil && cmd.flags&whileSubscribed == 0 && c.onlyListens() {
		return nil, failure("ERR Can't execute '" + cmd.name +
			"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
	}
	return cmd, refusal
}

func (c *Conn) run(cmd *command, args []string) resp.Value {
	c.unreported = args
	return c.runInner(cmd, args)
}

// runInner runs a command that is not itself observed, as one of a script is not.
func (c *Conn) runInner(cmd *command, args []string) resp.Value {
	reply := cmd.run(c, args)
	if c.changes != nil {
		c.fields = witness.FieldsOf(args, c.server.now)
	}
	c.report()
	return reply
}

// report tells the observer what it has not heard yet.
func (c *Conn) report() {
	if c.unreported != nil || c.changes != nil {
		c.server.observe(witness.Observation{Peer: c.peer, Args: c.unreported, DB: c.db, Changes: c.changes, Fields: c.fields})
		c.unreported, c.changes, c.fields = nil, nil, nil
	}
}

func (c *Conn) reply(v resp.Value) {
	if v.Kind != noReply.Kind {
		c.send(resp.AppendValue(make([]byte, 0, 16+len(v.Text)+32*len(v.Items)), inProtocol(v, c.resp3)))
	}
}

func (c *Conn) refuse(why string) {
	c.reply(failure(why))
	c.drop()
}

// drop ends the connection from the server's side.
func (c *Conn) drop() {
	if !c.closed {
		c.release()
		c.hangUp()
	}
}

func (c *Conn) release() {
	c.closed, c.input = true, nil
	c.unblock()
	c.unwatch()
	c.unsubscribeAll()
	delete(c.server.conns, c.id)
}

func (c *Conn) key(name string) key { return key{c.db, name} }
