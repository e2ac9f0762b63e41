package embedded

import (
	"crypto/sha1"
	"encoding/hex"
	"strings"
	"sync"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

const (
	maxScriptSize = 256 << 10
	maxCompiled   = 256
)

// A script is compiled Lua. It never changes, so all servers share it.
type script struct {
	sha  string
	code *lua.FunctionProto
}

// compiled caches scripts by their source.
var compiled = struct {
	sync.Mutex
	scripts map[string]*script
}{scripts: map[string]*script{}}

func compile(source string) (*script, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if known := compiled.scripts[source]; known != nil {
		return known, nil
	}
	chunk, err := parse.Parse(strings.NewReader(source), "user_script")
	if err != nil {
		return nil, err
	}
	code, err := lua.Compile(chunk, "user_script")
	if err != nil {
		return nil, err
	}
	code.IsVarArg &^= lua.VarArgNeedsArg // spares each run an "arg" table, which Redis does not have either
	if len(compiled.scripts) == maxCompiled {
		clear(compiled.scripts)
	}
	sc := &script{sha1Hex(source), code}
	compiled.scripts[strings.Clone(source)] = sc
	return sc, nil
}

func sha1Hex(text string) string {
	sum := sha1.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}

// load makes a script known to the server, or returns the reply that refuses it.
func (s *Server) load(source string) (*script, resp.Value) {
	if len(source) > maxScriptSize {
		return nil, lacks("scripts over 256 KiB")
	}
	if strings.HasPrefix(source, "#!") {
		return nil, lacks("script flags (#!lua)")
	}
	sc, err := compile(source)
	if err != nil {
		return nil, failure("ERR Error compiling script (new function): " + clip(strings.TrimSpace(err.Error())))
	}
	s.scripts[sc.sha] = sc
	return sc, noReply
}

func eval(c *Conn, args []string) resp.Value {
	sc, refusal := c.server.load(args[1])
	if sc == nil {
		return refusal
	}
	return c.runScript(sc, args)
}

func evalSHA(c *Conn, args []string) resp.Value {
	sc := c.server.scripts[strings.ToLower(args[1])]
	if sc == nil {
		return failure("NOSCRIPT No matching script. Please use EVAL.")
	}
	return c.runScript(sc, args)
}

func (c *Conn) runScript(sc *script, args []string) resp.Value {
	keyCount, ok := parseInteger(args[2])
	rest := args[3:]
	switch {
	case !ok:
		return notInteger
	case keyCount < 0:
		return failure("ERR Number of keys can't be negative")
	case keyCount > int64(len(rest)):
		return failure("ERR Number of keys can't be greater than number of args")
	}
	c.report()
	db, atomic := c.db, c.atomic
	c.atomic, c.inScript = true, true
	defer func() { c.db, c.atomic, c.inScript = db, atomic, false }()
	readOnly := strings.Contains(args[0], "_") // EVAL_RO and EVALSHA_RO
	return interpret(c, sc, rest[:keyCount], rest[keyCount:], readOnly)
}

func manageScripts(c *Conn, args []string) resp.Value {
	s := c.server
	switch subcommand := strings.ToLower(args[1]); {
	case subcommand == "load" && len(args) == 3:
		sc, refusal := s.load(args[2])
		if sc == nil {
			return refusal
		}
		return bulk(sc.sha)
	case subcommand == "exists" && len(args) > 2:
		return s.scriptsExist(args[2:])
	case subcommand == "flush" && validFlushMode(args[2:]):
		clear(s.scripts)
		return okReply
	case subcommand == "load", subcommand == "exists", subcommand == "flush":
		return wrongArity("script|" + subcommand)
	}
	return lacksSubcommand(args)
}

func (s *Server) scriptsExist(shas []string) resp.Value {
	known := make([]resp.Value, len(shas))
	for i, sha := range shas {
		known[i] = integer(0)
		if s.scripts[strings.ToLower(sha)] != nil {
			known[i] = integer(1)
		}
	}
	return array(known...)
}
