package embedded

import (
	"bufio"
	"bytes"
	"strconv"
	"strings"
	"sync"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

const databases = 16

// A store holds the values. It is never told of a TTL.
type store struct {
	redis    *miniredis.Miniredis
	commands *server.Server
	dbs      [databases]*miniredis.RedisDB
	seeded   bool
	uses     int

	peer     *server.Peer
	selected int // the peer's database
	output   bytes.Buffer
}

// spareStores holds the stores of closed servers: registering miniredis's commands is most of the cost of New.
var spareStores sync.Pool

// maxUses bounds a store's memory, because miniredis keeps a counter for every key that it has ever held.
const maxUses = 100

func (st *store) recycle() {
	if st.uses++; st.uses < maxUses {
		st.redis.FlushAll()
		st.seeded = false
		spareStores.Put(st)
	}
}

func newStore() *store {
	if st, ok := spareStores.Get().(*store); ok {
		return st
	}
	st := &store{redis: miniredis.NewMiniRedis()}
	// Dial is the one way to have miniredis register its commands without a
	// listener, and cannot fail. Close ends the connection's goroutines and leaves the commands working.
	_, _ = st.redis.Dial()
	st.commands = st.redis.Server()
	st.redis.Close()
	st.peer = server.NewPeer(bufio.NewWriterSize(&st.output, 256))
	return st
}

func (st *store) db(index int) *miniredis.RedisDB {
	if st.dbs[index] == nil {
		st.dbs[index] = st.redis.DB(index)
	}
	return st.dbs[index]
}

// kind is what TYPE says of k, or "" if it does not exist.
func (st *store) kind(k key) string { return st.db(k.db).Type(k.name) }

func (st *store) exists(k key) bool { return st.kind(k) != "" }

func (st *store) run(db int, resp3 bool, args []string) resp.Value {
	if db != st.selected {
		st.dispatch([]string{"SELECT", strconv.Itoa(db)})
		st.selected = db
	}
	st.peer.Resp3 = resp3
	return st.dispatch(args)
}

func (st *store) dispatch(args []string) (reply resp.Value) {
	defer func() {
		// Some extreme arguments make miniredis panic while it holds its lock.
		if recover() != nil {
			st.redis.TryLock()
			st.redis.Unlock()
			st.peer.Flush()
			reply = lacks(strings.ToUpper(args[0]) + " with these arguments")
		}
		st.output.Reset()
	}()
	st.commands.Dispatch(st.peer, args)
	st.peer.Flush()
	reply, err := resp.Parse(st.output.Bytes())
	if err != nil {
		return lacks("this reply to " + strings.ToUpper(args[0]))
	}
	return reply
}
