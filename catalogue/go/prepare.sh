#!/bin/sh
# Compiles the much-used part of the standard library, which would take each build half a minute.
export GOCACHE="$PWD/cache"
go list std | grep -Ev '^(vendor|internal|cmd|debug|go|net/(rpc|smtp|http/[^h]))/?|/internal' | xargs go build
