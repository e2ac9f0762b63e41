package embedded

import (
	"strconv"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

var (
	noReply   = resp.Value{} // the command has answered by itself, or will later
	okReply   = status("OK")
	nullBulk  = resp.Value{Kind: resp.Bulk, Null: true}
	nullArray = resp.Value{Kind: resp.Array, Null: true}

	syntaxError = failure("ERR syntax error")
	notInteger  = failure("ERR value is not an integer or out of range")
	wrongType   = failure("WRONGTYPE Operation against a key holding the wrong kind of value")
)

func status(text string) resp.Value  { return resp.Value{Kind: resp.Status, Text: text} }
func failure(text string) resp.Value { return resp.Value{Kind: resp.Error, Text: text} }
func bulk(text string) resp.Value    { return resp.Value{Kind: resp.Bulk, Text: text} }

func array(items ...resp.Value) resp.Value { return resp.Value{Kind: resp.Array, Items: items} }
func push(items ...resp.Value) resp.Value  { return resp.Value{Kind: resp.Push, Items: items} }

func integer[N int | int64](n N) resp.Value {
	return resp.Value{Kind: resp.Integer, Text: strconv.FormatInt(int64(n), 10)}
}

func wrongArity(name string) resp.Value {
	return failure("ERR wrong number of arguments for '" + strings.ToLower(name) + "' command")
}

// inProtocol gives v, in place, the kinds that the client's protocol has.
func inProtocol(v resp.Value, resp3 bool) resp.Value {
	if resp3 && v.Null {
		v.Kind = resp.Null
	} else if !resp3 && (v.Kind == resp.Push || v.Kind == resp.Map) {
		v.Kind = resp.Array
	}
	for i, item := range v.Items {
		v.Items[i] = inProtocol(item, resp3)
	}
	return v
}

// parseInteger is as strict as Redis: no plus sign and no leading zeros.
func parseInteger(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && (text == "0" || strings.TrimPrefix(text, "-")[0] > '0')
}
