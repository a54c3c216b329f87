#!/bin/sh
# usage: fallback.sh FLAG COMMAND…
# Runs a compiler, and again with FLAG if that fails. So what FLAG supplies never changes a program that builds without it.
flag=$1
shift
if output=$("$@" 2>&1); then
    [ -z "$output" ] || printf '%s\n' "$output" >&2
    exit
fi
exec "$@" "$flag"
