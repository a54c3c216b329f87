#!/bin/sh
# Runs the compiler, $1, with an edition unless the caller chose one, and with the crates that the code uses.
compiler=$1
shift
case " $* " in
*" --edition"*) ;;
*) set -- "$@" --edition=2021 ;;
esac
uses() { grep -rqsE --include='*.rs' "\b$1(::|;| as )" . && ! grep -rqsE --include='*.rs' "\bmod +$1\b" .; }
# An environment's crates come before the prepared ones.
crates=/opt/toolchain/environment/cargo
if [ -f $crates/externs ]; then
    while IFS='=' read -r crate library; do
        if uses "$crate"; then set -- "$@" -L dependency=$crates/target/debug/deps --extern "$crate=$library"; fi
    done <$crates/externs
fi
for crate in md5 rand regex; do
    library=$(echo /opt/prepared/crates/lib"$crate"-*.rlib)
    # A `gen_range` with a comma outside any inner brackets, and no `..` before it, is that of an older `rand`.
    if [ $crate = rand ] && grep -rqsE --include='*.rs' 'gen_range\(([^.(),]|\.[^.(),]|\.?\([^()]*\))*\.?,' .; then
        library=/opt/prepared/crates/libold_rand.rlib
    fi
    if [ -f "$library" ] && ! grep -qs "^$crate=" $crates/externs && uses $crate; then
        set -- "$@" -L dependency=/opt/prepared/crates --extern "$crate=$library"
    fi
done
exec "$compiler" "$@"
