#!/bin/sh
entry=$1
shift
module=$(sed -En 's/^module +([[:alnum:]_.]+).*/\1/p' "$entry" | head -n 1)
exec ghc -v0 -O -fno-omit-yields -dynamic -i.:src:"$(dirname "$entry")" -outputdir /tmp -main-is "${module:-Main}" \
    -o .program "$entry" /opt/prepared/keep_output.o "$@"
