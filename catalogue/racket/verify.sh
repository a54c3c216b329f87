#!/bin/sh
# Runs $2, and its `test` and `main` submodules, and then prints $1. A file with no `#lang` or `module` is loaded.
marker=$1 file=$2
shift 2
run="(dynamic-require '(file \"$file\") #f) (for ([part '(test main)]) (define path \`(submod (file \"$file\") ,part))
    (when (module-declared? path #t) (dynamic-require path #f)))"
library=racket/base
grep -Eq '^\s*(#lang|#reader|#!|\(module\s)' "$file" || library=racket run="(load \"$file\")"
exec racket -I $library -e "(file-stream-buffer-mode (current-output-port) 'line)" -e "(let () $run (void))" -e "(display \"$marker\")" -- "$@"
