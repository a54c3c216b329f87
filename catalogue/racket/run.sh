#!/bin/sh
# Flushes each line, so that it outlives a kill. A file with no `#lang` or `module` is run as the REPL would.
flush="(file-stream-buffer-mode (current-output-port) 'line)"
grep -Eq '^\s*(#lang|#reader|#!|\(module\s)' "$1" && exec racket -I racket/base -e "$flush" -u "$@"
exec racket -I racket -e "$flush" -r "$@"
