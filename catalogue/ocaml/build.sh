#!/bin/sh
# Modules are linked in the order of their dependencies, each after its interface.
for source; do
    [ -e "${source}i" ] && set -- "$@" "${source}i"
done
folders=$(dirname "$@" | sort -u | sed 's/^/-I /')
sorted=$(ocamldep -sort "$@" 2>/dev/null) || sorted=$*
# shellcheck disable=SC2086 # Module names hold no spaces.
exec ocamlopt -I +str -I +unix $folders -o .program str.cmxa unix.cmxa /opt/prepared/keep_output.cmx $sorted
