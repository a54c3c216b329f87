#!/bin/sh
# Compiles the system's modules, which would take each build many seconds.
set -e
echo 'import Foundation' >main.swift
swiftc -O -module-cache-path /tmp/modules main.swift
cp -r /tmp/modules .
