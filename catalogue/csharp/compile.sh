#!/bin/sh
# Runs one of the SDK's compilers directly. Through `dotnet build` it would take several seconds more.
compiler=$1
shift
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_gcServer=0 DOTNET_gcConcurrent=0 DOTNET_TieredPGO=0
exec "$DOTNET_ROOT/dotnet" "$DOTNET_ROOT"/sdk/*/"$compiler" @/opt/prepared/references.rsp "$@"
