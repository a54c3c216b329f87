#!/bin/sh
# Runs the packages' install scripts, and puts their programs on the path.
cd "$LIBRARIES" || exit
npm_config_nodedir=$PREFIX npm rebuild --no-update-notifier
find "$PREFIX/bin" -lname "$LIBRARIES/*" -delete
for program in "$LIBRARIES"/node_modules/.bin/*; do
    [ ! -e "$program" ] || [ -e "$PREFIX/bin/${program##*/}" ] || ln -s "$program" "$PREFIX/bin"
done
