#!/bin/sh
exec sh /opt/tollbox/csharp/compile.sh Roslyn/bincore/vbc.dll -noconfig -nologo -utf8output -nostdlib -optimize \
    -vbruntime:"$(echo "$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/*/ref/*/Microsoft.VisualBasic.Core.dll)" \
    -imports:Microsoft.VisualBasic,System,System.Collections,System.Collections.Generic,System.Diagnostics,System.Linq,System.Threading.Tasks \
    -define:'_MYTYPE=\"Empty\"' -optioninfer -debug:embedded -out:.program.dll "$@"
