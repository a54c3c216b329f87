#!/bin/sh
# Compiles the much-used part of the standard library, which would take each build half a minute.
set -e
export GOCACHE="$PWD/cache"
go list std | grep -Ev '^(vendor|internal|cmd|debug|go|net/(rpc|smtp|http/[^h]))/?|/internal' >wanted
# Every test binary imports testdeps, and through it Go's parser.
xargs go build testing/internal/testdeps <wanted
[ ! -d /usr/share/gocode/src/github.com/stretchr/testify ] ||
    GO111MODULE=off GOPATH=/usr/share/gocode go build github.com/stretchr/testify/assert github.com/stretchr/testify/require

# Records where the tools and the compiled packages are, so that build.sh can skip the go command.
packages() { xargs go list "$@" -export -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' <wanted; }
packages | sed "s|=$PWD/|=/opt/prepared/|" >importable.cfg
packages -deps | sed "s|=$PWD/|=/opt/prepared/|" >linkable.cfg
go env GOTOOLDIR >tools.cfg
