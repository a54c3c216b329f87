#!/bin/sh
# Runs the preparation of every .NET language, and then builds their harness and C#'s compiler driver.
set -e
sh /opt/tollbox/csharp/prepare.sh
build() {
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$DOTNET_ROOT/dotnet" "$DOTNET_ROOT"/sdk/*/Roslyn/bincore/csc.dll -noconfig \
        @references.rsp @/opt/tollbox/csharp/csc.rsp -nullable:enable -warnaserror -debug- "$@" >&2
}
build -out:Tollbox.dll /opt/tollbox/csharp/harness/*.cs
build -out:Compiler.dll /opt/tollbox/csharp/compiler/*.cs
