#!/bin/sh
# Sourced before the go command runs. It sets $version, which is that of the language.
# shellcheck disable=SC2034

# Go must write to its cache, so each build gets its own, made of links to the prepared one.
cp -rs /opt/prepared/cache "$GOCACHE"
mkdir -p "$HOME/.config/go/telemetry"
echo off >"$HOME/.config/go/telemetry/mode"
version=$(sed -En '1s/^go([0-9]+\.[0-9]+).*/\1/p' /opt/toolchain/go/VERSION)
