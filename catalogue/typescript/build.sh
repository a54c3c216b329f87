#!/bin/sh
# Strips the types, without checking them, and joins the program's modules into .program/main.js.
entry=./$1
bundle() {
    esbuild "$entry" --bundle --packages=external --platform=node --target=node20 --sourcemap=inline --charset=utf8 \
        --tree-shaking=false --log-level=error --color=false --outfile=.program/main.js "$@"
}
case $1 in
*[\"\\]*) path=$(printf %s "$PWD/${1#./}" | sed 's/["\\]/\\&/g') ;;
*) path=$PWD/${1#./} ;;
esac
folder=\"${path%/*}\"
set -- --define:__dirname="$folder" --define:__filename="\"$path\""

# As CommonJS unless it has a top-level `await` or `import.meta`; either way, both `import` and `require` work.
if bundle "$@" --format=cjs --log-override:empty-import-meta=error 2>/dev/null; then
    echo '{"type": "commonjs"}' >.program/package.json
else
    bundle "$@" --format=esm --define:import.meta.dirname="$folder" \
        --banner:js='import { createRequire as __createRequire } from "node:module";
            var require = __createRequire(import.meta.url);' || exit
    echo '{"type": "module"}' >.program/package.json
fi
