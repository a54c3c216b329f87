#!/bin/sh
# Copies the crates' sources into the prefix, and writes the settings that make Cargo use them.
mkdir -p "$LIBRARIES/cargo"
cd "$LIBRARIES" || exit
# Cargo changes files in place, and those of the environment that this one started from are read-only.
cp -a cargo own
rm -rf cargo .cargo own/project
mv own cargo
cp -r /tmp/project cargo
[ ! -s /tmp/Cargo.lock ] || cp /tmp/Cargo.lock cargo/project
cd cargo/project || exit
export CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback
# shellcheck disable=SC2046
cargo vendor --respect-source-config --versioned-dirs $(cat /tmp/options) "$LIBRARIES/cargo/vendor" >/tmp/sources.toml
cp Cargo.lock /tmp/output
mkdir "$LIBRARIES/.cargo"
cat - /tmp/sources.toml >"$LIBRARIES/.cargo/config.toml" <<END
net.offline = true
# A job's disk is small, and is gone when the job ends.
profile.dev = { debug = false, incremental = false }
END
