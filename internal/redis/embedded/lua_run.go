package embedded

import (
	"context"
	"errors"
	"strconv"
	"sync"

	lua "github.com/yuin/gopher-lua"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

// A script is bounded by steps and not by time, so that it stops at the same
// place in every replay. An instruction is one step.
const (
	maxSteps     = 5_000_000
	stepsPerCall = 50
)

// An interpreter is a Lua state. Making one costs far more than a lock's script
// does, so they are reused; nothing in one can be changed by a script.
type interpreter struct {
	state    *lua.LState
	globals  *lua.LTable
	frozen   map[*lua.LTable]bool
	jsonNull lua.LValue
	scriptRun
}

// A scriptRun is the part of an interpreter that belongs to one script.
type scriptRun struct {
	conn      *Conn
	readOnly  bool
	steps     stepBudget
	callError string     // the latest error that redis.call raised
	lacking   resp.Value // why the script was stopped
}

var interpreters sync.Pool

func interpret(c *Conn, sc *script, keys, argv []string, readOnly bool) resp.Value {
	in, _ := interpreters.Get().(*interpreter)
	if in == nil {
		in = newInterpreter()
	}
	in.scriptRun = scriptRun{conn: c, readOnly: readOnly, steps: stepBudget{context.Background(), maxSteps}}
	in.globals.RawSetString("KEYS", in.stringTable(keys))
	in.globals.RawSetString("ARGV", in.stringTable(argv))

	in.state.Push(in.state.NewFunctionFromProto(sc.code))
	if err := in.state.PCall(0, 1, nil); err != nil {
		return in.outcome(in.errorReply(err, sc)) // a state that has been unwound is not reused
	}
	reply := in.outcome(in.toReply(in.state.Get(-1), 0))
	in.state.SetTop(0)
	in.conn = nil
	interpreters.Put(in)
	return reply
}

// outcome is the script's reply, unless the script was stopped.
func (in *interpreter) outcome(reply resp.Value) resp.Value {
	switch {
	case in.lacking.IsError():
		return in.lacking
	case in.steps.left < 0:
		return lacks("scripts of over " + strconv.Itoa(maxSteps) + " steps")
	}
	return reply
}

func (in *interpreter) errorReply(err error, sc *script) resp.Value {
	raised := lua.LNil
	if apiError, ok := errors.AsType[*lua.ApiError](err); ok {
		raised = apiError.Object
	}
	text := "ERR " + lua.LVAsString(raised)
	if table, ok := raised.(*lua.LTable); ok {
		text = lua.LVAsString(table.RawGetString("err"))
	} else if in.callError != "" && raised == lua.LString(in.callError) {
		text = in.callError
	}
	return failure(oneLine(text) + " script: " + sc.sha)
}

// stop ends the script for something that this server lacks. The script cannot
// catch that: it would go on to an answer that Redis might never give.
func (in *interpreter) stop(lacking resp.Value) int {
	in.lacking, in.steps.left = lacking, -1
	return in.raise(lacking.Text)
}

func (in *interpreter) raise(text string) int {
	in.state.Error(lua.LString(text), 0)
	return 0
}

// call is redis.call.
func (in *interpreter) call(state *lua.LState) int {
	reply := in.command(state)
	if reply.IsError() {
		in.callError = reply.Text
		return in.raise(reply.Text)
	}
	state.Push(in.toLua(reply))
	return 1
}

// protectedCall is redis.pcall.
func (in *interpreter) protectedCall(state *lua.LState) int {
	state.Push(in.toLua(in.command(state)))
	return 1
}

func (in *interpreter) command(state *lua.LState) resp.Value {
	in.steps.left -= stepsPerCall
	args, refusal := commandArguments(state)
	if refusal.IsError() {
		return refusal
	}
	reply := in.dispatch(args)
	if reply.IsError() {
		if _, lacking := Unsupported(reply.Text); lacking {
			in.stop(reply)
		}
	}
	return reply
}

func (in *interpreter) dispatch(args []string) resp.Value {
	cmd, refusal := lookUp(args)
	switch {
	case cmd == nil:
		return refusal
	case cmd.flags&noScript != 0:
		return failure("ERR This Redis command is not allowed from script")
	case cmd.flags&writes != 0 && in.readOnly:
		return failure("ERR Write commands are not allowed from read-only scripts.")
	}
	return in.conn.runInner(cmd, args)
}

// A stepBudget counts instructions by posing as the context that gopher-lua
// consults before each one.
type stepBudget struct {
	context.Context
	left int
}

var spent = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (b *stepBudget) Done() <-chan struct{} {
	if b.left--; b.left < 0 {
		return spent
	}
	return nil
}

func (b *stepBudget) Err() error {
	if b.left < 0 {
		return context.Canceled
	}
	return nil
}
