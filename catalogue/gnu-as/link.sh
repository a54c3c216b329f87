#!/bin/sh
# Links FILE.o for each FILE. A program starts at its own `_start`, or else at `main` with the C library.
for file; do
    set -- "$@" "$file.o"
    shift
done
nm "$@" | grep -q ' [Tt] _start$' && set -- -nostartfiles "$@"
exec gcc -no-pie -z noexecstack -o .program "$@" -lm
