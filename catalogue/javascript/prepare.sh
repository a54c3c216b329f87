#!/bin/sh
# Takes a snapshot of a started Node. conda-forge's build has none of its own, and in any build a flag for V8, such as
# the stack's size, makes Node compile its modules again.
start() { "$node" --stack-size=65500 --snapshot-blob=startup.blob "$@"; }
node=$1
echo 'process.exit(0)' >probe.js
# Before Node 22 a snapshot opens only with the same flags on the same kind of CPU. The second flag finds that out.
if ! start --build-snapshot /opt/tollbox/javascript/snapshot.js || ! start --max-old-space-size=100 probe.js; then
    rm -f startup.blob
fi
