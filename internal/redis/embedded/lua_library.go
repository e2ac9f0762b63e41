package embedded

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

var (
	keptGlobals = strings.Fields(`_VERSION assert error getmetatable ipairs next pairs pcall rawequal rawget
		rawset select setmetatable tonumber tostring type unpack xpcall`)
	absentGlobals = strings.Fields(`bit cmsgpack struct coroutine os server collectgarbage gcinfo getfenv
		setfenv load loadstring`)
)

// newInterpreter builds what Redis offers a script, and nothing that reaches the machine.
func newInterpreter() *interpreter {
	state := lua.NewState(lua.Options{SkipOpenLibs: true, RegistrySize: 256, RegistryGrowStep: 1024, RegistryMaxSize: 1 << 16})
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	in := &interpreter{state: state, globals: state.NewTable(), frozen: map[*lua.LTable]bool{}, jsonNull: state.NewUserData()}
	in.adjustStandardLibrary()
	for _, name := range keptGlobals {
		in.globals.RawSetString(name, state.GetGlobal(name))
	}
	for _, name := range []string{"table", "string", "math"} {
		in.globals.RawSetString(name, in.freeze(in.library(name)))
	}
	in.globals.RawSetString("redis", in.freeze(in.redisLibrary()))
	in.globals.RawSetString("cjson", in.freeze(in.jsonLibrary()))
	in.onMissing(in.globals, in.missingGlobal)

	state.Env = in.freeze(in.globals)
	in.globals.RawSetString("_G", state.Env)
	state.SetMetatable(lua.LString(""), in.freeze(in.library("string")).Metatable)
	state.SetContext(&in.steps)
	return in
}

func (in *interpreter) library(name string) *lua.LTable {
	return in.state.GetGlobal(name).(*lua.LTable)
}

// freeze returns a view of table that a script cannot change or see behind.
func (in *interpreter) freeze(table *lua.LTable) *lua.LTable {
	view, meta := in.state.CreateTable(0, 0), in.state.CreateTable(0, 3)
	meta.RawSetString("__index", table)
	meta.RawSetString("__newindex", in.state.NewFunction(refuseChange))
	meta.RawSetString("__metatable", lua.LFalse)
	view.Metatable = meta
	in.frozen[view] = true
	return view
}

func refuseChange(state *lua.LState) int {
	state.RaiseError("Attempt to modify a readonly table")
	return 0
}

func (in *interpreter) onMissing(table *lua.LTable, missing func(name string) int) {
	meta := in.state.CreateTable(0, 1)
	meta.RawSetString("__index", in.state.NewFunction(func(state *lua.LState) int { return missing(clip(state.ToString(2))) }))
	table.Metatable = meta
}

func (in *interpreter) missingGlobal(name string) int {
	if slices.Contains(absentGlobals, name) {
		return in.stop(lacks("Lua " + name))
	}
	in.state.RaiseError("Script attempted to access nonexistent global variable '%s'", name)
	return 0
}

func (in *interpreter) adjustStandardLibrary() {
	base := in.state.G.Global
	in.wrap(base, "rawset", in.guardTable)
	in.wrap(base, "setmetatable", in.guardTable)
	in.wrap(in.library("table"), "insert", in.guardTable)
	in.wrap(base, "tonumber", toNumber)
	in.library("string").RawSetString("__index", lua.LNil) // gopher-lua's way back to the unfrozen library
	in.state.SetFuncs(in.library("math"), map[string]lua.LGFunction{"random": in.random, "randomseed": in.randomSeed})
}

func (in *interpreter) wrap(library *lua.LTable, name string, wrapper func(*lua.LState, lua.LGFunction) int) {
	inner := library.RawGetString(name).(*lua.LFunction).GFunction
	library.RawSetString(name, in.state.NewFunction(func(state *lua.LState) int { return wrapper(state, inner) }))
}

// guardTable is for functions that change a table without asking its metatable.
func (in *interpreter) guardTable(state *lua.LState, inner lua.LGFunction) int {
	if in.frozen[state.CheckTable(1)] {
		return refuseChange(state)
	}
	return inner(state)
}

// toNumber also reads "1e+15" and "inf", which scores can be and gopher-lua rejects.
func toNumber(state *lua.LState, inner lua.LGFunction) int {
	if text, ok := state.Get(1).(lua.LString); ok && state.GetTop() == 1 {
		if n, err := strconv.ParseFloat(string(text), 64); err == nil {
			state.Push(lua.LNumber(n))
			return 1
		}
	}
	return inner(state)
}

// random draws from the server's own generator, so that a run can be replayed.
func (in *interpreter) random(state *lua.LState) int {
	source := rand.New(&in.conn.server.random)
	if state.GetTop() == 0 {
		state.Push(lua.LNumber(source.Float64()))
		return 1
	}
	low, high := int64(1), state.CheckInt64(1)
	if state.GetTop() > 1 {
		low, high = high, state.CheckInt64(2)
	}
	if high < low {
		state.ArgError(state.GetTop(), "interval is empty")
	}
	state.Push(lua.LNumber(low + source.Int64N(high-low+1)))
	return 1
}

func (in *interpreter) randomSeed(state *lua.LState) int {
	in.conn.server.random.Seed(uint64(state.CheckInt64(1)), 0)
	return 0
}

var redisConstants = map[string]lua.LValue{
	"LOG_DEBUG": lua.LNumber(0), "LOG_VERBOSE": lua.LNumber(1), "LOG_NOTICE": lua.LNumber(2), "LOG_WARNING": lua.LNumber(3),
	"REPL_NONE": lua.LNumber(0), "REPL_AOF": lua.LNumber(1), "REPL_REPLICA": lua.LNumber(2), "REPL_SLAVE": lua.LNumber(2),
	"REPL_ALL": lua.LNumber(3), "REDIS_VERSION": lua.LString(version), "REDIS_VERSION_NUM": lua.LNumber(0x070000),
}

func (in *interpreter) redisLibrary() *lua.LTable {
	nothing := func(*lua.LState) int { return 0 }
	library := in.state.SetFuncs(in.state.NewTable(), map[string]lua.LGFunction{
		"call":               in.call,
		"pcall":              in.protectedCall,
		"status_reply":       unary(func(text string) lua.LValue { return in.fieldTable("ok", text) }),
		"error_reply":        unary(func(text string) lua.LValue { return in.fieldTable("err", withErrorCode(text)) }),
		"sha1hex":            unary(func(text string) lua.LValue { return lua.LString(sha1Hex(text)) }),
		"log":                nothing,
		"set_repl":           nothing,
		"replicate_commands": func(state *lua.LState) int { state.Push(lua.LTrue); return 1 },
		"setresp":            in.setProtocol,
		"acl_check_cmd":      func(*lua.LState) int { return in.stop(lacks("Lua redis.acl_check_cmd")) },
	})
	for name, value := range redisConstants {
		library.RawSetString(name, value)
	}
	return library
}

func unary(f func(string) lua.LValue) lua.LGFunction {
	return func(state *lua.LState) int {
		state.Push(f(state.CheckString(1)))
		return 1
	}
}

// withErrorCode takes the first of several words as the code, as Redis does.
func withErrorCode(text string) string {
	text = strings.TrimPrefix(text, "-")
	if !strings.Contains(text, " ") {
		return "ERR " + text
	}
	return text
}

func (in *interpreter) setProtocol(state *lua.LState) int {
	if state.CheckInt(1) != 2 {
		return in.stop(lacks("Lua redis.setresp(3)"))
	}
	return 0
}
