#!/bin/sh
# Runs a command, and fails if it wrote to its standard error.
"$@" 2>/tmp/.errors
status=$?
cat /tmp/.errors >&2
[ "$status" = 0 ] && [ -s /tmp/.errors ] && exit 1
exit "$status"
