#!/bin/sh
# usage: project.sh FOLDER [COMMAND]
exec sh /opt/tollbox/project/run.sh "$1" "${2-sh /opt/tollbox/cpp/test-project.sh}"
