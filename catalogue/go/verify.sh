#!/bin/bash
# Runs the built tests, and reads `go test`'s report into the record.
# shellcheck source=catalogue/bash/record.sh
source /opt/tollbox/bash/record.sh

./.program -test.v | tee /tmp/.tollbox/report
status=${PIPESTATUS[0]}

report=$(</tmp/.tollbox/report)
declare -A messages
while IFS= read -r line; do
    if [[ $line =~ ^===\ [A-Z]+\ +(.+) ]]; then
        running=${BASH_REMATCH[1]}
    elif [[ $line =~ ^\ +code_test\.go:([0-9]+):\ (.*) && -n ${running-} ]]; then
        messages[$running]="line ${BASH_REMATCH[1]}: ${BASH_REMATCH[2]}"
    # A test's own output may not have ended its line.
    elif [[ $line =~ ---\ (PASS|FAIL|SKIP):\ (.+)\ \([0-9.]+s\)$ ]]; then
        result=${BASH_REMATCH[1],,} name=${BASH_REMATCH[2]}
        message=$([[ $result == pass ]] || echo "${messages[$name]-}")
        # A parent is listed before the subtest that failed it, which has the message.
        if [[ $result != fail || -n $message || $report != *"--- FAIL: $name/"* ]]; then
            tollbox_test "${name#Test_}" "$result" "$message"
        fi
    elif [[ $line == PASS ]]; then
        tollbox_end
    fi
done <<<"$report"
exit "$status"
