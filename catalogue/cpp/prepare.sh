#!/bin/sh
# The harnesses, and the standard library precompiled: reading it takes most of a build's time.
set -e
compiler=$1
for file in harness verify; do "$compiler" -O2 -c -xc /opt/tollbox/c/$file.c; done
"$compiler" @/opt/tollbox/cpp/options -c /opt/tollbox/cpp/threw.cpp
mkdir -p include/bits
echo '#include <bits/stdc++.h>' >all.h
# For a build that cannot use the precompiled one, or includes it twice.
echo '#include_next <bits/stdc++.h>' >include/bits/stdc++.h
"$compiler" @/opt/tollbox/cpp/options -xc++-header all.h -o include/bits/stdc++.h.gch
