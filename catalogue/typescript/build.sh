#!/bin/sh
# Strips the types, without checking them, and joins the program's modules into .program/main.js.
entry=./$1
folder=$PWD/$(dirname "$1")
bundle() {
    esbuild "$entry" --bundle --packages=external --platform=node --target=node20 --sourcemap=inline --charset=utf8 \
        --tree-shaking=false --log-level=error --color=false --outfile=.program/main.js "$@"
}
quoted() { printf '"%s"' "$(realpath -s "$1" | sed 's/["\\]/\\&/g')"; }
set -- --define:__dirname="$(quoted "$folder")" --define:__filename="$(quoted "$entry")"

# As CommonJS unless it has a top-level `await` or `import.meta`; either way, both `import` and `require` work.
if bundle "$@" --format=cjs --log-override:empty-import-meta=error 2>/dev/null; then
    echo '{"type": "commonjs"}' >.program/package.json
else
    bundle "$@" --format=esm --define:import.meta.dirname="$(quoted "$folder")" \
        --banner:js='import { createRequire as __createRequire } from "node:module";
            var require = __createRequire(import.meta.url);' || exit
    echo '{"type": "module"}' >.program/package.json
fi
