#!/usr/bin/env bash
# Runs a command beside a PostgreSQL of its own, on a free loopback port that it gets as PGPORT.
# The database "shop" has the tables of schema.sql, and is gone when the command ends.
set -euo pipefail

# Debian keeps the server's programs off the PATH.
for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
command -v initdb >/dev/null || { echo "PostgreSQL is not installed" >&2; exit 2; }

data=$(mktemp -d)
# PostgreSQL refuses to run as root.
if [ "$(id -u)" = 0 ]; then
	chown postgres "$data"
	as_owner() { (cd "$data" && runuser -u postgres -- "$@"); }
else
	as_owner() { "$@"; }
fi
clean_up() {
	as_owner pg_ctl stop --silent -D "$data/db" --mode immediate 2>/dev/null || true
	rm -rf "$data"
}
trap clean_up EXIT

as_owner initdb -D "$data/db" --username shop --auth trust --no-sync --no-locale --encoding UTF8 >/dev/null
for try in 1 2 3 4 5; do
	export PGPORT=$((10000 + RANDOM % 10000))
	options="-c listen_addresses=127.0.0.1 -c port=$PGPORT -c unix_socket_directories='' -c fsync=off"
	as_owner pg_ctl start --silent --wait -D "$data/db" --log "$data/log" -o "$options" && break
	[ "$try" -lt 5 ] || { cat "$data/log" >&2; exit 2; }
done
createdb -h 127.0.0.1 -U shop shop
psql -h 127.0.0.1 -U shop -qX -v ON_ERROR_STOP=1 -f "$(dirname "$0")/schema.sql" shop

"$@"
