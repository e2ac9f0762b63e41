package embedded

import (
	"slices"
	"strings"

	"github.com/lockrig/lockrig/internal/redis/resp"
)

const (
	lacksPrefix = "ERR " + Name + " lacks "
	lacksSuffix = "; use real Redis"
)

// Unsupported reports whether an error reply means that this server lacks
// something that real Redis has, and names it: "XREAD", "SET IFEQ", "Lua cmsgpack".
// The reply may stand inside a longer text.
func Unsupported(errorReply string) (command string, ok bool) {
	_, rest, ok := strings.Cut(errorReply, lacksPrefix)
	command, _, _ = strings.Cut(rest, ";")
	return command, ok
}

func lacks(what string) resp.Value { return failure(lacksPrefix + what + lacksSuffix) }

func lacksSubcommand(args []string) resp.Value {
	return lacks(strings.ToUpper(args[0] + " " + clip(args[1])))
}

func unknownCommand(args []string) resp.Value {
	// A dot marks a module's command.
	if name := strings.ToUpper(clip(args[0])); slices.Contains(absent, name) || strings.Contains(name, ".") {
		return lacks(name)
	}
	return failure("ERR unknown command '" + clip(args[0]) + "'")
}

// clip keeps a client's text short enough to quote in an error.
func clip(text string) string { return text[:min(len(text), 128)] }

// absent lists the commands of Redis and Valkey that this server does not have.
var absent = strings.Fields(`
	ACL ARCOUNT ARDEL ARDELRANGE ARGET ARGETRANGE ARGREP ARINFO ARINSERT ARLASTITEMS ARLEN ARMGET ARMSET ARNEXT AROP
	ARRING ARSCAN ARSEEK ARSET ASKING BGREWRITEAOF BGSAVE BITCOUNT BITFIELD BITFIELD_RO BITOP BITPOS BLMPOP BZMPOP
	CLUSTER CLUSTERSCAN COMMANDLOG CONFIG COPY DEBUG DELIFEQ DIGEST DUMP FAILOVER FCALL FCALL_RO FUNCTION GEOADD
	GEODIST GEOHASH GEOPOS GEORADIUS GEORADIUSBYMEMBER GEORADIUSBYMEMBER_RO GEORADIUS_RO GEOSEARCH GEOSEARCHSTORE
	GETBIT HEXPIRE HEXPIREAT HEXPIRETIME HGETDEL HGETEX HOTKEYS HPERSIST HPEXPIRE HPEXPIREAT HPEXPIRETIME HPTTL
	HRANDFIELD HSETEX HTTL INCREX LASTSAVE LATENCY LCS LMPOP LOLWUT MEMORY MIGRATE MODULE MONITOR MOVE MSETEX OBJECT
	PFADD PFCOUNT PFDEBUG PFMERGE PFSELFTEST PSYNC READONLY READWRITE REPLCONF REPLICAOF RESET RESTORE RESTORE-ASKING
	SAVE SDIFFSTORE SETBIT SETRANGE SHUTDOWN SINTERCARD SINTERSTORE SLAVEOF SLOWLOG SMOVE SORT SORT_RO SPUBLISH
	SRANDMEMBER SSUBSCRIBE SUBSTR SUNIONSTORE SUNSUBSCRIBE SWAPDB SYNC TRIMSLOTS VADD VCARD VDIM VEMB VGETATTR VINFO VISMEMBER
	VLINKS VRANDMEMBER VRANGE VREM VSETATTR VSIM WAITAOF XACK XACKDEL XAUTOCLAIM XCFGSET XCLAIM XDELEX XGROUP
	XIDMPRECORD XINFO XNACK XPENDING XREAD XREADGROUP XSETID ZDIFF ZDIFFSTORE ZINTER ZINTERCARD ZMPOP ZRANDMEMBER
	ZRANGESTORE ZUNION
`)
