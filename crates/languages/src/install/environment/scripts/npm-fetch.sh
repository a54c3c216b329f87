#!/bin/sh
# Fetches the packages, and runs none of their code.
mkdir -p "$LIBRARIES"
cd "$LIBRARIES" || exit
# npm changes files in place, and those of the environment that this one started from are read-only.
if [ -d node_modules ]; then cp -a node_modules own && rm -rf node_modules && mv own node_modules; fi
rm -f package.json package-lock.json
cp /tmp/package.json .
[ ! -s /tmp/package-lock.json ] || cp /tmp/package-lock.json .
npm "$(cat /tmp/verb)" --ignore-scripts --no-audit --no-fund --no-update-notifier --omit-lockfile-registry-resolved \
    --cafile=/tmp/certificates.pem
cp package-lock.json /tmp/output
