#!/bin/sh
# Runs `go "$@"` on the work folder as one package. If that fails for an import that another of its files has, or that
# is among $ASSUMED_IMPORTS, the import is added and it is run again. No line moves.
entry=code.go
# shellcheck source=catalogue/go/setup.sh
. /opt/tollbox/go/setup.sh
sed -i -E '0,/^\s*package\s+\w+/s//package main/' ./*.go
build() { go "$@" -gcflags="-e $gcflags" -ldflags='-s -w' -o .program .; }
errors=$(build "$@" 2>&1) && exit

known="$(go list -e -f '{{join .Imports " "}} {{join .TestImports " "}}' . 2>/dev/null) ${ASSUMED_IMPORTS-}"
missing=$(echo "$errors" | sed -En 's/^(\.\/[[:alnum:]_]+\.go):[0-9:]+ undefined: (\w+)$/\1 \2/p' | sort -u |
    while read -r file name; do
        echo "$known" | tr ' ' '\n' | grep -m 1 -xE "([[:alnum:]./_-]+/)?$name" | sed "s|^|$file |"
    done)
if [ -z "$missing" ]; then
    echo "$errors" >&2
    exit 1
fi
echo "$missing" | while read -r file path; do
    sed -i "0,/^package main/s||&; import \"$path\"|" "$file"
    # It may have been imported only for the sake of this file.
    echo "$errors" | sed -En "s|^(\./[[:alnum:]_]+\.go):([0-9]+):[0-9]+: \"$path\" imported and not used|\1 \2|p" |
        while read -r other line; do sed -i -E "${line}s|(_ )?(\"$path\")|_ \2|" "$other"; done
done
build "$@"
