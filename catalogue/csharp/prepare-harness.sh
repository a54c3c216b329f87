#!/bin/sh
# What every .NET language prepares, and then the harness for C#.
set -e
sh /opt/tollbox/csharp/prepare.sh
DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$DOTNET_ROOT/dotnet" "$DOTNET_ROOT"/sdk/*/Roslyn/bincore/csc.dll -noconfig @references.rsp \
    @/opt/tollbox/csharp/csc.rsp -nullable:enable -warnaserror -debug- -out:Tollbox.dll /opt/tollbox/csharp/harness/*.cs >&2
