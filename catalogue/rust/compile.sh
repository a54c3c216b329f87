#!/bin/sh
# Runs the compiler, $1, with an edition unless the caller chose one, and with the prepared crates that the code uses.
compiler=$1
shift
case " $* " in
*" --edition"*) ;;
*) set -- "$@" --edition=2021 ;;
esac
for crate in md5 rand regex; do
    library=$(echo /opt/prepared/crates/lib"$crate"-*.rlib)
    # A `gen_range` with a comma outside any inner brackets, and no `..` before it, is that of an older `rand`.
    if [ $crate = rand ] && grep -rqsE --include='*.rs' 'gen_range\(([^.(),]|\.[^.(),]|\.?\([^()]*\))*\.?,' .; then
        library=/opt/prepared/crates/libold_rand.rlib
    fi
    if [ -f "$library" ] && grep -rqsE --include='*.rs' "\b$crate(::|;| as )" . &&
        ! grep -rqsE --include='*.rs' "\bmod +$crate\b" .; then
        set -- "$@" -L dependency=/opt/prepared/crates --extern "$crate=$library"
    fi
done
exec "$compiler" "$@"
