#!/bin/sh
# A module must be compiled before its users. Each quiet pass gets at least one more of them done.
if [ $# -gt 1 ]; then
    for _; do
        gfortran -fsyntax-only -ffree-line-length-none "$@" 2>/dev/null && break
    done
fi
exec gfortran -O2 -fno-backtrace -ffree-line-length-none -o .program "$@"
