package embedded

import (
	"encoding/json"
	"maps"
	"slices"

	luajson "github.com/alicebob/miniredis/v2/gopher-json"
	lua "github.com/yuin/gopher-lua"
)

func (in *interpreter) jsonLibrary() *lua.LTable {
	library := in.state.SetFuncs(in.state.NewTable(), map[string]lua.LGFunction{"encode": in.encodeJSON, "decode": in.decodeJSON})
	library.RawSetString("null", in.jsonNull)
	in.onMissing(library, func(name string) int { return in.stop(lacks("Lua cjson." + name)) })
	return library
}

func (in *interpreter) encodeJSON(state *lua.LState) int {
	text, err := luajson.Encode(state.CheckAny(1))
	if err != nil {
		// cjson accepts much of what gopher-json does not: nulls, mixed keys, a table used twice.
		return in.stop(lacks("Lua cjson.encode of this value"))
	}
	if string(text) == "[]" {
		text = []byte("{}")
	}
	state.Push(lua.LString(text))
	return 1
}

func (in *interpreter) decodeJSON(state *lua.LState) int {
	var value any
	if err := json.Unmarshal([]byte(state.CheckString(1)), &value); err != nil {
		state.RaiseError("%s", err)
	}
	state.Push(in.fromJSON(value))
	return 1
}

// fromJSON builds the tables itself, because gopher-json fills them in map
// order, which pairs would show, and drops nulls.
func (in *interpreter) fromJSON(value any) lua.LValue {
	switch value := value.(type) {
	case nil:
		return in.jsonNull
	case []any:
		table := in.state.CreateTable(len(value), 0)
		for _, item := range value {
			table.Append(in.fromJSON(item))
		}
		return table
	case map[string]any:
		table := in.state.CreateTable(0, len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			table.RawSetString(name, in.fromJSON(value[name]))
		}
		return table
	}
	return luajson.DecodeValue(in.state, value)
}
