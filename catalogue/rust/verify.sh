#!/bin/bash
# Runs the built tests, and reads their runner's report into the record.
# shellcheck source=catalogue/bash/record.sh
source /opt/tollbox/bash/record.sh

./.program --test-threads=1 --show-output | tee /tmp/.tollbox/report
status=${PIPESTATUS[0]}

declare -A panics
results=()
while IFS= read -r line; do
    if [[ $line =~ ^test\ ([^ ]+).*\ \.\.\.\ (ok|FAILED|ignored) ]]; then
        results+=("${BASH_REMATCH[2]} ${BASH_REMATCH[1]}")
    elif [[ $line =~ ^thread\ \'([^\']*)\'.*\ panicked\ at\ .*(code(_test)?\.rs):([0-9]+) ]]; then
        IFS= read -r message
        panics[${BASH_REMATCH[1]}]="line ${BASH_REMATCH[4]} of ${BASH_REMATCH[2]}: $message"
        # A failed assertion counts even in a thread that nothing joined.
        [[ ${BASH_REMATCH[1]} == '<unnamed>' && -n ${BASH_REMATCH[3]} && $message == assert* ]] &&
            tollbox_failure "A thread failed at ${panics[${BASH_REMATCH[1]}]}"
    elif [[ $line == 'test result: '* ]]; then
        tollbox_end
    fi
done </tmp/.tollbox/report

for result in "${results[@]}"; do
    path=${result#* }
    name=${path#code_test::}
    name=${name#zz_unregistered::}
    case $result in
    ok*) tollbox_test "${name#zz_}" pass ;;
    FAILED*) tollbox_test "${name#zz_}" fail "${panics[$path]-}" ;;
    *) tollbox_test "$name" skip ;;
    esac
done
exit "$status"
