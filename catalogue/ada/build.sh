#!/bin/sh
# GNAT wants one unit in each file, named after it. The last unit of the entry point is the program.
mkdir /tmp/units
[ -z "$(tail -c 1 "$1")" ] || echo >>"$1"
main=$(gnatchop -r -w "$1" /tmp/units | sed -n '$s/^ *//p')
[ -f "$main" ] || exit 1
shift
exec gnatmake -q -O1 "$@" -I. -D /tmp/units -o ./.program "$main"
