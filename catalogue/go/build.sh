#!/bin/sh
# The go command takes a third of a small build's time to find that one file needs compiling and linking. So a lone file
# with no directives goes straight to those tools. If they object, the go command says why in its own words.
entry=$1
shift
if [ "$entry $# $(echo ./*)" = 'main.go 0 ./main.go' ] && ! grep -q -e '//go:' -e '// *+build' main.go; then
    read -r tools </opt/prepared/tools.cfg
    "$tools/compile" -p main -complete -importcfg /opt/prepared/importable.cfg -o /tmp/main.o main.go >/dev/null 2>&1 &&
        "$tools/link" -buildmode=exe -s -w -importcfg /opt/prepared/linkable.cfg -o .program /tmp/main.o 2>/dev/null &&
        exit
fi

# shellcheck source=catalogue/go/setup.sh
. /opt/tollbox/go/setup.sh
program=$PWD/.program
folder=$(dirname "$entry")
cd "$folder" || exit
# A package is built by its import path, which cannot hold every character. Naming its files avoids the path.
case $folder in
*[!A-Za-z0-9/._+~-]*) set -- "$@" ./*.go ;;
*) set -- "$@" . ;;
esac
exec go build -buildmode=exe -gcflags="$gcflags" -ldflags='-s -w' -o "$program" "$@"
