#!/bin/sh
# Modules are linked in the order of their dependencies, each after its interface.
for source; do
    [ -e "${source}i" ] && set -- "$@" "${source}i"
done
# ocamldep separates names with spaces, which a name may hold too. So each name is looked up in its output.
line=" $(ocamldep -sort "$@" 2>/dev/null) " || line=" $* "
sorted=$(for source; do
    before=${line%%" $source "*}
    printf '%s %s\n' "${#before}" "$source"
done | sort -sn | cut -d ' ' -f 2-)
folders=$(dirname "$@" | sort -u | sed 's/^/-I\n/')
set -f
IFS='
'
# shellcheck disable=SC2086 # Split into lines, with globbing off. A name holds no control character.
exec ocamlopt -I +str -I +unix $folders -o .program str.cmxa unix.cmxa /opt/prepared/keep_output.cmx $sorted
