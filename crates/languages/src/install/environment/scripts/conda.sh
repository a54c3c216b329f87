#!/bin/sh
# Runs the packages' post-link scripts, and compiles their Python.
for script in "$PREFIX"/bin/.*-post-link.sh; do
    name=${script##*/.}
    [ ! -f "$script" ] || PKG_NAME=${name%-post-link.sh} bash "$script"
done
# Some packages hold files that are not meant to compile.
[ ! -x "$PREFIX/bin/python3" ] || python3 -I -m compileall -qq -j0 "$PREFIX"/lib/python3.*/site-packages || true
