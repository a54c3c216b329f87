#!/bin/sh
# GCC has the runtime that Debian's Foundation is built for, and Clang the syntax that people write.
exec clang -O2 -fobjc-runtime=gcc -fobjc-exceptions -fconstant-string-class=NSConstantString -I. \
    -isystem /usr/include/GNUstep -isystem "/usr/include/$(gcc -dumpmachine)/GNUstep" \
    -idirafter "$(gcc -print-file-name=include)" -o .program "$@" -Wl,--as-needed -lgnustep-base -lobjc -lm
