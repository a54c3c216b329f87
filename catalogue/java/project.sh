#!/bin/sh
# usage: project.sh FOLDER [COMMAND]
# Maven and Gradle need the network for their own plugins, so by default their layout is built and tested without them.
exec sh /opt/tollbox/project/run.sh "$1" "${2-sh /opt/tollbox/java/test-project.sh}"
