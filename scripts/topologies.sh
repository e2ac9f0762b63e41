#!/bin/sh
# Runs each topology on each server program that is named, or on the one on PATH.
# REPEAT is how often the lost key has to show, and TOPOLOGIES narrows the list.
set -eu

lockrig=$(pwd)/bin/lockrig
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# expect STATUS PATTERN ARGS... runs lockrig, and says how long it took.
expect() {
	want=$1 pattern=$2
	shift 2
	began=$(date +%s) status=0
	"$lockrig" "$@" --server "$server" --topology "$topology" --json >out.json 2>log || status=$?
	if [ "$status" != "$want" ] || ! grep -q "$pattern" out.json; then
		echo "lockrig $* on $topology, $server: exit $status, where $want and $pattern were due" >&2
		cat log out.json >&2
		exit 1
	fi
	took=$(($(date +%s) - began))
}

[ $# -gt 0 ] || set -- redis-server
for server; do
	for topology in ${TOPOLOGIES:-replica sentinel cluster}; do
		expect 0 '"cause_id": *"failover"' verify reference
		line="$server $topology: reference passes in $took s"
		expect 1 wrong-owner-delete verify flawed/get-then-del
		line="$line, get-then-del fails in $took s"
		for _ in $(seq "${REPEAT:-20}"); do
			expect 1 '"cause_id": *"failover"' run sentinel-failover
		done
		echo "$line, the key is lost ${REPEAT:-20} times in ${REPEAT:-20}"
	done
done
