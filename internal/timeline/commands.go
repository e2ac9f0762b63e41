package timeline

import "strings"

// A commandIndex finds commands by ID, and each call's first. It is filled when it is needed.
type commandIndex struct {
	commands map[int]EventID
	openers  map[callOnNode]EventID
}

type callOnNode struct {
	client, call string
	nth, node    int
}

// CommandOf is the Command event behind a change or a fault, or None.
func (tl *Timeline) CommandOf(change EventID) EventID {
	w := tl.commandIndex
	if w == nil {
		w = &commandIndex{map[int]EventID{}, map[callOnNode]EventID{}}
		tl.commandIndex = w
		for _, id := range tl.Commands {
			d := tl.Detail(id)
			if d.ID != 0 {
				w.commands[d.ID] = id
			}
			if d.Position == 1 {
				w.openers[callOnNode{d.Client, d.Call, d.Nth, d.Node}] = id
			}
		}
	}
	if id, ok := w.commands[tl.Detail(change).ID]; ok {
		return id
	}
	return None
}

// EarlierCommand is the command that the call behind a change began with, or
// none if that was the guilty command itself or a first try of it.
func (tl *Timeline) EarlierCommand(change EventID) EventID {
	guilty := tl.CommandOf(change)
	if guilty == None {
		return None
	}
	d := tl.Detail(guilty)
	first, ok := tl.commandIndex.openers[callOnNode{d.Client, d.Call, d.Nth, d.Node}]
	// EVAL and EVALSHA are one command, sent two ways.
	if !ok || strings.TrimSuffix(tl.CommandName(first), "SHA") == strings.TrimSuffix(tl.CommandName(guilty), "SHA") {
		return None
	}
	return first
}

// CommandName is a command's first word in upper case, and empty for None.
func (tl *Timeline) CommandName(id EventID) string {
	if id == None {
		return ""
	}
	name, _, _ := strings.Cut(tl.Detail(id).Text, " ")
	return strings.ToUpper(name)
}

// Sender is the client and the lease of the call behind a change.
func (tl *Timeline) Sender(id EventID) (ClientID, LeaseID) {
	e, d := &tl.Events[id], tl.Detail(id)
	if d.Client == "" {
		return None, None
	}
	who := tl.clientID(d.Client)
	return who, tl.leaseNamed(e.Lease, tl.keyID(e.Key), who)
}
