package embedded

import (
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

func (in *interpreter) stringTable(items []string) *lua.LTable {
	table := in.state.CreateTable(len(items), 0)
	for _, item := range items {
		table.Append(lua.LString(item))
	}
	return table
}

func (in *interpreter) fieldTable(field, text string) *lua.LTable {
	table := in.state.CreateTable(0, 1)
	table.RawSetString(field, lua.LString(text))
	return table
}

func commandArguments(state *lua.LState) ([]string, resp.Value) {
	args := make([]string, state.GetTop())
	if len(args) == 0 {
		return nil, failure("ERR Please specify at least one argument for this redis lib call")
	}
	for i := range args {
		switch arg := state.Get(i + 1).(type) {
		case lua.LString:
			args[i] = string(arg)
		case lua.LNumber:
			args[i] = strconv.FormatFloat(float64(arg), 'g', 17, 64)
		default:
			return nil, failure("ERR Lua redis lib command arguments must be strings or integers")
		}
	}
	return args, noReply
}

// toLua converts a RESP2 reply.
func (in *interpreter) toLua(v resp.Value) lua.LValue {
	switch {
	case v.Null:
		return lua.LFalse
	case v.Kind == resp.Bulk:
		return lua.LString(v.Text)
	case v.Kind == resp.Integer:
		n, _ := parseInteger(v.Text)
		return lua.LNumber(n)
	case v.Kind == resp.Status:
		return in.fieldTable("ok", v.Text)
	case v.IsError():
		return in.fieldTable("err", v.Text)
	}
	table := in.state.CreateTable(len(v.Items), 0)
	for _, item := range v.Items {
		table.Append(in.toLua(item))
	}
	return table
}

// toReply converts what a script returned.
func (in *interpreter) toReply(v lua.LValue, depth int) resp.Value {
	switch v := v.(type) {
	case lua.LString:
		return bulk(string(v))
	case lua.LNumber:
		if math.Abs(float64(v)) < math.MaxInt64 {
			return integer(int64(v))
		}
		return integer(int64(math.MinInt64)) // what Redis gives on x86-64
	case lua.LBool:
		if v {
			return integer(1)
		}
	case *lua.LTable:
		return in.tableToReply(v, depth)
	}
	return nullBulk
}

func (in *interpreter) tableToReply(table *lua.LTable, depth int) resp.Value {
	if text, ok := table.RawGetString("err").(lua.LString); ok {
		return failure(oneLine(string(text)))
	}
	if text, ok := table.RawGetString("ok").(lua.LString); ok {
		return status(oneLine(string(text)))
	}
	for _, field := range []string{"map", "set", "double", "big_number", "verbatim_string"} {
		if table.RawGetString(field) != lua.LNil {
			in.lacking = lacks("Lua " + field + " replies")
		}
	}
	if depth == resp.MaxDepth-1 { // EXEC may add a level
		in.lacking = lacks("Lua replies nested this deep")
	}
	var items []resp.Value
	for i := 1; table.RawGetInt(i) != lua.LNil && in.steps.left >= 0 && !in.lacking.IsError(); i++ {
		in.steps.left -= stepsPerCall
		items = append(items, in.toReply(table.RawGetInt(i), depth+1))
	}
	return array(items...)
}

// oneLine cuts a script's status or error to what a reply's line can carry.
func oneLine(text string) string { return text[:min(len(text), resp.MaxLine/2)] }
