#!/bin/sh
module=$(sed -En 's/^module +([[:alnum:]_.]+).*/\1/p' "$1" | head -n 1)
exec ghc -v0 -O -fno-omit-yields -dynamic -i.:src:"$(dirname "$1")" -outputdir /tmp -main-is "${module:-Main}" \
    -o .program "$1" /opt/prepared/keep_output.o
