#!/bin/sh
# Compiles the crates, and lists them for programs that are built without Cargo.
cd "$LIBRARIES/cargo/project" || exit
export CARGO_TARGET_DIR="$LIBRARIES/cargo/target"
for member in tollbox-only-*; do cargo build --package "$member"; done
cargo build --package tollbox-all
touch tollbox-all/src/main.rs
cargo build --verbose --package tollbox-all 2>&1 | grep -e '--crate-name tollbox_all' | grep -oE -e '--extern [^ `]+' |
    cut -d' ' -f2 >../externs
cd "$CARGO_TARGET_DIR/debug" || exit
rm -rf tollbox-* deps/tollbox_* .fingerprint/tollbox-*
