#!/bin/sh
# Builds the harness, and the crates that benchmarks use if Debian's sources of them are installed.
set -e
"$1" --edition=2021 -O --crate-type=rlib /opt/tollbox/rust/tollbox.rs
registry=/usr/share/cargo/registry
ls -d $registry/md5-0.7.* $registry/rand-0.8.* $registry/regex-1.* >/dev/null 2>&1 || exit 0

mkdir -p crates /tmp/crates/src
: >/tmp/crates/src/lib.rs
cat >/tmp/crates/Cargo.toml <<END
package = { name = "crates", version = "0.0.0", edition = "2021" }
profile.release = { opt-level = 1, debug = false }

[dependencies]
md5 = "0.7"
rand = "0.8"
regex = { version = "1", default-features = false, features = ["std", "unicode"] }
END
RUSTC=$1 cargo build --quiet --release --offline --manifest-path /tmp/crates/Cargo.toml \
    --config 'source.crates-io.replace-with="debian"' --config "source.debian.directory=\"$registry\""
cp /tmp/crates/target/release/deps/*.rlib crates
cp /tmp/crates/target/release/deps/*.so crates 2>/dev/null || true
"$1" --edition=2021 -O --crate-type=rlib -Dwarnings --out-dir crates -L dependency=crates \
    --extern current="$(echo crates/librand-*.rlib)" /opt/tollbox/rust/old_rand.rs
