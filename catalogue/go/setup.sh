#!/bin/sh
# Sourced with the entry point in $entry. Supplies a build cache, and the package clause and go.mod if they are missing.
# It sets $gcflags.
# shellcheck disable=SC2034,SC2154

# Go must write to its cache, so each build gets its own, made of links to the prepared one.
cp -rs /opt/prepared/cache "$GOCACHE"
mkdir -p "$HOME/.config/go/telemetry"
echo off >"$HOME/.config/go/telemetry/mode"

for file in "$(dirname "$entry")"/*.go; do
    # The clause goes on the first line, so that errors keep the caller's line numbers.
    grep -Eq '^\s*package\s+\w' "$file" || sed -i '1s/^/package main; /' "$file"
done

# Go refuses a file whose name starts like an option, and skips one that starts with `_` or `.`, even the entry point.
# Such a file is built under another name, and a line directive keeps its own in errors.
{ find . -type f -name '[!._[:alnum:]]*.go' && find "$entry" -name '[._]*.go'; } | while IFS= read -r file; do
    name=${file##*/}
    { printf '//line %s:1:1\n' "$name" && cat "$file"; } >"${file%"$name"}tollbox$name" && rm "$file"
done

version=$(sed -En '1s/^go([0-9]+\.[0-9]+).*/\1/p' /opt/toolchain/go/VERSION) gcflags=
if grep -rqs --include='*.go' '"github.com/stretchr/testify/' . && [ ! -d vendor ]; then
    # Debian's libraries are laid out for builds without modules, whose language is that of Go 1.21 by default.
    export GO111MODULE=off GOPATH=/usr/share/gocode
    gcflags=-lang=go$version
elif [ -z "$(find . -name go.mod)" ]; then
    # The module's name is whatever the code imports its own folders by.
    module=$(find . -mindepth 2 -name '*.go' -printf '%h\n' | sort -u | while read -r folder; do
        grep -rhoE --include='*.go' '^\s*(import\s+)?([[:alnum:]_.]+\s+)?"[^"]+"' . | cut -d'"' -f2 | while read -r path; do
            case $path in */"${folder#./}") [ -d "/opt/toolchain/go/src/$path" ] || echo "${path%/"${folder#./}"}" ;; esac
        done
    done | head -n 1)
    printf 'module %s\ngo %s\n' "${module:-program}" "$version" >go.mod
fi
