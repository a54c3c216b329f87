#!/bin/sh
# shellcheck source=catalogue/go/setup.sh
. /opt/tollbox/go/setup.sh
program=$PWD/.program
cd "$(dirname "$1")" && exec go build -buildmode=exe -ldflags='-s -w' -o "$program" .
