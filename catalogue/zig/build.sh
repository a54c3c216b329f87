#!/bin/sh
# Builds the `test` blocks if the entry point has any, and else the program.
cp -r /opt/prepared/cache /tmp
grep -Eq '^test\b' "$1" && exec zig test --test-no-exec -femit-bin=.program "$@"
exec zig build-exe -femit-bin=.program "$@"
