#!/bin/sh
# usage: project.sh FOLDER [COMMAND]
# Gives the project the environment's compiled crates.
crates=/opt/toolchain/environment/cargo project=./$1 built=/opt/toolchain/environment/cargo/target/debug

if [ -f "$project/Cargo.lock" ]; then
    for locked in $(tr -d '\r' <"$project/Cargo.lock" | awk -F'"' '/^name/ { n = $2 } /^version/ { v = $2 } /^source/ { print n "-" v }'); do
        [ ! -d "$crates/vendor/$locked" ] || continue
        echo "Cargo.lock names $locked, which the environment lacks; the environment's versions are used instead." >&2
        rm "$project/Cargo.lock"
        break
    done
fi
# With other flags Cargo would compile them again, into the read-only files that the links lead to.
if [ -d $built ] && [ ! -e "$project/target" ] && [ ! -e "$project/.cargo" ] && [ -z "${RUSTFLAGS-}" ]; then
    case ${2-} in *RUSTFLAGS*) ;; *)
        mkdir -p "$project/target/debug"
        # Without this record, Cargo would first start the compiler three times to ask about it.
        cp $crates/target/.rustc_info.json "$project/target"
        (cd "$project/target/debug" && mkdir .fingerprint build deps && cp -s $built/deps/* deps &&
            ln -s $built/.fingerprint/* .fingerprint && ln -s $built/build/* build)
        ;;
    esac
fi
exec sh /opt/tollbox/project/run.sh "$1" "${2-cargo test --no-fail-fast}"
