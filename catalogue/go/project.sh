#!/bin/sh
# usage: project.sh FOLDER [COMMAND]
# shellcheck source=catalogue/go/cache.sh
. /opt/tollbox/go/cache.sh
folder=$1
# Vetting would first go through the whole standard library.
export GOFLAGS="$GOFLAGS -vet=off"
[ -f "./$folder/go.mod" ] || printf 'module project\ngo %s\n' "$version" >"./$folder/go.mod"

# Debian's libraries are laid out for builds without modules, which find the project by its path.
if grep -q '^require' "./$folder/go.mod" && [ ! -d "./$folder/vendor" ]; then
    home=.gopath/src/$(awk '$1 == "module" { gsub(/["\r]/, "", $2); print $2 }' "./$folder/go.mod")
    cp -a "./$folder" /tmp/project
    mkdir -p "$(dirname "$home")"
    mv /tmp/project "$home"
    folder=$home
    export GO111MODULE=off GOPATH="$PWD/.gopath:/usr/share/gocode" GOFLAGS="$GOFLAGS -gcflags=-lang=go$version"
fi
exec sh /opt/tollbox/project/run.sh "$folder" "${2-go test ./...}"
