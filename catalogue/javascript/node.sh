#!/bin/sh
# usage: node.sh NODE [THE CALLER'S OPTIONS…] --require=…/keep-output.js ARGUMENTS…
# Starts Node from the prepared snapshot, unless the caller has options, which a snapshot could be deaf to.
node=$1 snapshot=/opt/prepared/startup.blob
shift
if [ "$1$NODE_OPTIONS" = --require=/opt/tollbox/javascript/keep-output.js ] && [ -f $snapshot ]; then
    set -- --snapshot-blob=$snapshot "$@"
fi
exec "$node" --stack-size=65500 --trace-sigint "$@"
