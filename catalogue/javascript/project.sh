#!/bin/sh
# usage: project.sh FOLDER [COMMAND]
# By default runs the project's `test` script, or else Node's own runner.
usual='node --test'
if jq -e '.scripts.test | strings | contains("no test specified") | not' "./$1/package.json" >/dev/null 2>&1; then
    usual='npm test'
fi
export CI=true npm_config_offline=true npm_config_update_notifier=false
exec sh /opt/tollbox/project/run.sh "$1" "${2-$usual}"
