#!/bin/sh
# The harnesses, and the standard library precompiled: reading it takes most of a build's time.
set -e
compiler=$1
"$compiler" -O2 -c -xc /opt/tollbox/c/harness.c /opt/tollbox/c/verify.c
"$compiler" @/opt/tollbox/cpp/options -c /opt/tollbox/cpp/threw.cpp
mkdir -p include/bits
echo '#include <bits/stdc++.h>' >all.h
"$compiler" @/opt/tollbox/cpp/options -xc++-header all.h -o include/bits/stdc++.h.gch
