#!/bin/sh
# Writes a .js beside each .ts, for JavaScript's harnesses. Imports and exports stay as they are written.
for file; do
    esbuild "$file" --target=node20 --sourcemap=inline --charset=utf8 --log-level=error --color=false --outfile="${file%.*}.js" || exit
done
