#!/bin/sh
# usage: run.sh FOLDER COMMAND
# Runs a project's command, with the test runners that it may start set to write their reports.
cd "./$1" || exit
export TOLLBOX_REPORTS=/tmp/.tollbox/reports TOLLBOX_PATH="$PATH" PATH="/opt/tollbox/project/bin:$PATH"
export PYTEST_PLUGINS=tollbox_pytest PYTHONPATH="$PWD:$PWD/src:/opt/tollbox/project/python${PYTHONPATH:+:$PYTHONPATH}"
mkdir -p $TOLLBOX_REPORTS
exec bash -c -- "$2"
