#!/bin/sh
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
exec "$DOTNET_ROOT/dotnet" exec --runtimeconfig /opt/prepared/runtimeconfig.json /opt/prepared/Compiler.dll -out:.program.dll "$@"
