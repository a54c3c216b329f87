#!/bin/sh
# A file sees only those before it, so the entry point goes last.
entry=$1
shift
cp "$DOTNET_ROOT"/sdk/*/FSharp/FSharp.Core.dll .
exec sh /opt/tollbox/csharp/compile.sh FSharp/fsc.dll --nologo --utf8output --targetprofile:netcore --noframework \
    --nocopyfsharpcore --nowin32manifest --debug:embedded -r:FSharp.Core.dll --out:.program.dll "$@" "$entry"
