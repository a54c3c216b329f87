#!/bin/sh
# Runs the compiler, $1. With <format> and <chrono>'s output in the precompiled header, GCC spends most of each build on
# templates of theirs that the program never uses. So a header without them is tried first.
compiler=$1
shift
# Catch2's `main` is used only if the program has none. The headers of its version 2 stand for those of version 3.
if [ -d /usr/include/catch2 ] && grep -rqsE '#\s*include\s*[<"](catch2/|catch\.hpp)' .; then
    set -- "$@" -idirafter /opt/tollbox/cpp/catch -xnone -Wl,-umain -lCatch2Main -lCatch2
fi
if [ -d /usr/include/openssl ] && grep -rqsE '#\s*include\s*[<"]openssl/' .; then
    set -- "$@" -lcrypto
fi
if ! grep -rqsE '\bv?format|_format\b' .; then
    output=$("$compiler" -I/opt/prepared/lean @/opt/tollbox/cpp/options "$@" 2>&1)
    status=$?
    case $status:$output in
    [!0]*chrono*) ;;
    *) [ -z "$output" ] || printf '%s\n' "$output" >&2 && exit "$status" ;;
    esac
fi
exec "$compiler" @/opt/tollbox/cpp/options "$@"
