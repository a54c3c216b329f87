#!/bin/sh
cp -rs /opt/prepared/modules /tmp
if grep -Eq '^\s*@main\b' "$1"; then
    set -- "$@" -parse-as-library
elif [ $# -gt 1 ] && [ "$(basename "$1")" != main.swift ]; then
    # Among several files, only one of this name may hold top-level code.
    mkdir /tmp/entry && cp "$1" /tmp/entry/main.swift
    shift
    set -- /tmp/entry/main.swift "$@"
fi
exec swiftc -O -assert-config Debug -module-cache-path /tmp/modules -module-name main -o .program "$@"
