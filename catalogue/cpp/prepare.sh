#!/bin/sh
# Compiles the harnesses, and precompiles the standard library, whose parsing takes most of a build's time.
set -e
compiler=$1
for file in harness verify; do "$compiler" -O2 -c -xc /opt/tollbox/c/$file.c; done
"$compiler" @/opt/tollbox/cpp/options -c /opt/tollbox/cpp/threw.cpp
echo '#include <bits/stdc++.h>' >include.h
printf '#define _GLIBCXX_FORMAT 1\n#define _GLIBCXX_CHRONO_IO_H 1\n#include <bits/stdc++.h>\n' >lean.h
for kind in include lean; do
    mkdir -p $kind/bits
    # For a build that cannot use the precompiled one, or includes it twice.
    echo '#include_next <bits/stdc++.h>' >$kind/bits/stdc++.h
done
precompile() { "$compiler" @/opt/tollbox/cpp/options -xc++-header "$1.h" -o "$1/bits/stdc++.h.gch"; }
precompile lean &
precompile include
wait $!
