#!/bin/sh
# Writes the settings that a project file would give a .NET compiler and its programs.
set -e
printf -- '-r:%s\n' "$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll >references.rsp
# The garbage collector cannot see the job's cgroup, and would size its nursery by the host's cache.
cat >runtimeconfig.json <<END
{"runtimeOptions": {
    "framework": {"name": "Microsoft.NETCore.App", "version": "$(ls "$DOTNET_ROOT/shared/Microsoft.NETCore.App")"},
    "configProperties": {"System.GC.Concurrent": false, "System.GC.Gen0Size": 33554432, "System.Runtime.TieredPGO": false}
}}
END
