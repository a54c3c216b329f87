#!/bin/bash
# Sources the tests, and then runs each test* function that they defined and did not use.
# shellcheck disable=SC1091,SC2030,SC2031,SC2119,SC2120,SC2317
source /opt/tollbox/bash/record.sh
source .glue/plan.sh

# usage: tollbox_is_code FILE LINE. In a joined source the code's lines come first.
# shellcheck disable=SC2154
tollbox_is_code() { [[ /$1 == */code.sh || (/$1 == */code_test.sh && $2 -le $tollbox_code_lines) ]]; }

# Bash goes on after a check that fails, and exits with the status of the last one alone.
tollbox_on_error() {
    local file=$1 line=$2 lines check='^(\[\[? |test |assert|cmp |diff |false$)'
    [[ $file == *code_test.sh && $line -gt $tollbox_code_lines && $BASH_SUBSHELL == 0 ]] || return 0
    mapfile -t -s $((line - 1)) -n 2 lines </box/code_test.sh
    # After a function, BASH_COMMAND is its last command. A check whose status is read next was handled.
    if [[ ($BASH_COMMAND =~ $check || ${lines[0]-} =~ ^\ *assert) && ${lines[*]} != *'$?'* ]]; then
        tollbox_failure "Failed at line $line, \`${lines[0]-}\`"
    fi
    return 0
}

tollbox_finish() {
    local name
    for name in "${tollbox_unused[@]}"; do
        # A subshell lets the test exit. It is not run as a condition, because `set -e` is ignored there.
        set +e
        (
            BASH_SUBSHELL=0 tollbox_unused=() tollbox_in_test=1
            "$name"
        )
        # shellcheck disable=SC2181
        if (($? == 0)); then tollbox_test "$name" pass; else tollbox_test "$name" fail; fi
    done
    tollbox_end
}

exit() {
    local status=${1:-$?} depth
    if ((BASH_SUBSHELL == 0)); then
        for ((depth = 1; depth < ${#BASH_SOURCE[@]}; depth++)); do
            tollbox_is_code "${BASH_SOURCE[depth]}" "${BASH_LINENO[depth - 1]}" &&
                tollbox_failure "The code under test ended the process with exit $status."
        done
        [[ $status != 0 || -n ${tollbox_in_test-} ]] || tollbox_finish
    fi
    builtin exit "$status"
}

# Bash also goes on after a function that does not exist.
command_not_found_handle() {
    echo "${BASH_SOURCE[1]}: line ${BASH_LINENO[0]}: $1: command not found" >&2
    tollbox_is_code "${BASH_SOURCE[1]}" "${BASH_LINENO[0]}" ||
        tollbox_failure "Failed at line ${BASH_LINENO[0]}: $1: command not found"
    return 127
}

chmod +x code.sh
# shellcheck disable=SC2016
((tollbox_code_lines == 0)) || printf '\n\n%s\n' 'tollbox_last_status=$?' >>code_test.sh
bash -n code.sh && bash -n code_test.sh || builtin exit
[[ -z $tollbox_share_code ]] || source ./code.sh
BASH_ARGV0=./code_test.sh
set -E
trap 'tollbox_on_error "${BASH_SOURCE[0]}" "$LINENO"' ERR
source ./code_test.sh
tollbox_status=${tollbox_last_status-$?}
[[ $tollbox_code_lines == 0 || -v tollbox_last_status ]] ||
    tollbox_failure 'The joined source ended before its last line, so the tests may not have run.'
exit "$tollbox_status"
