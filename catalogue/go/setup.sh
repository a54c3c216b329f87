#!/bin/sh
# Sourced with the entry point in $entry. Supplies a build cache, and the package clause and go.mod if they are missing.
# It sets $gcflags.
# shellcheck disable=SC2034,SC2154

# shellcheck source=catalogue/go/cache.sh
. /opt/tollbox/go/cache.sh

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

gcflags=
libraries=$(cd /usr/share/gocode/src 2>/dev/null && find . -mindepth 2 -maxdepth 3 -type d -printf '"%P"\n"%P/\n' | grep -vxE '"github.com/[^/]*/')
if [ -n "$libraries" ] && grep -rqsF --include='*.go' "$libraries" . && [ ! -d vendor ]; then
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
