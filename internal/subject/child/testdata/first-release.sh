#!/bin/sh
# An adapter that knows only the first release's protocol. Never update it.
# It notes each request in the file $HEARD, and says yes.
while read -r line; do
	printf '%s\n' "$line" >>"$HEARD"
	id=${line#'{"id":'}
	printf '{"id":%s,"result":"ok","can":["wait","extend","renew","lost"]}\n' "${id%%,*}"
done
