#!/bin/bash
# A session's Bash kernel: runs the server's cells in one shell.
#
# A request is NUL-terminated fields: a count, that many NAME=VALUE fields, and the code. A reply is a line of JSON.
# Cells share this shell's names, so ours have a prefix, and `builtin` passes over their functions.

# The kernel's loop is a `bash -c` command, and this file gives it its functions.
# Cells run outside any function, so that `declare` is global, and on the first line of a command, so that messages
# give their own line numbers. A `break` leaves only the inner loop. Descriptor 61 is the server's socket.
# shellcheck disable=SC2016
__tollbox_loop='while { __tollbox_next; } 2>/dev/null; do for __tollbox_once in 1; do '\
'{ __tollbox_recall_status && builtin true; } 2>/dev/null; builtin eval -- "$__tollbox_code" 61>&-; done; done'

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
    exec "$BASH" --noprofile --norc -c "source ${0@Q}; $__tollbox_loop" bash 61<&0 </dev/null
fi

# Ends the last cell, if any, and reads the next.
__tollbox_next() {
    __tollbox_last=$?
    builtin trap '' INT
    __tollbox_last=${__tollbox_status:-$__tollbox_last}
    [[ $- != *x* ]] || __tollbox_options+=x
    builtin set +x
    if [[ -n $__tollbox_is_running ]]; then
        __tollbox_end "$__tollbox_last"
    fi
    __tollbox_read_request || builtin exit 0
    [[ $__tollbox_options != *e* ]] || builtin set -e
    if [[ $- == *e* || $__tollbox_code == *'set -'* ]]; then
        __tollbox_check_syntax
    fi
    [[ $__tollbox_options != *x* ]] || __tollbox_code="builtin set -x; $__tollbox_code"
    __tollbox_options='' __tollbox_status='' __tollbox_is_running=1
    builtin trap '{ __tollbox_stop 130; } 2>/dev/null' INT
}

# Under `set -e` a syntax error ends the shell, so a cell that has one is replaced by its report.
__tollbox_check_syntax() {
    local __tollbox_message
    __tollbox_message=$(exec -a bash "$BASH" -O extglob -n 2>&1 <<<"$__tollbox_code") && return
    # A signal may have ended the check.
    [[ -n $__tollbox_message ]] || return 0
    __tollbox_code="builtin printf '%s\\n' ${__tollbox_message@Q} >&2; (builtin exit 2)"
}

# Lets a cell read the last one's `$?`.
__tollbox_recall_status() {
    builtin return "$__tollbox_last"
}

__tollbox_end() {
    builtin eval -- "$__tollbox_restore"
    __tollbox_restore='' __tollbox_is_running=''
    builtin printf '{"type":"end","status":%d}\n' "$1" >&61
}

__tollbox_read_request() {
    local __tollbox_count __tollbox_name
    __tollbox_read_field || return
    for ((__tollbox_count = __tollbox_code; __tollbox_count > 0; __tollbox_count--)); do
        __tollbox_read_field || return
        __tollbox_name=${__tollbox_code%%=*}
        # Bash cannot set any other name.
        [[ $__tollbox_name == [a-zA-Z_]* && $__tollbox_name != *[^a-zA-Z0-9_]* ]] || continue
        __tollbox_save "$__tollbox_name"
        builtin export -- "${__tollbox_code?}" || builtin true
    done
    __tollbox_read_field
}

__tollbox_read_field() {
    # In a multibyte locale, `read` can take the delimiter for part of a character.
    LC_ALL=C IFS='' TMOUT='' builtin read -r -d '' -u 61 __tollbox_code
}

# Adds the commands that put a variable back as it is now.
__tollbox_save() {
    local __tollbox_declaration
    __tollbox_declaration=$(builtin declare -p "$1") || builtin true
    __tollbox_restore="builtin unset -v $1; ${__tollbox_declaration/#declare/builtin declare -g}
$__tollbox_restore"
}

# Abandons the cell with a status. Bash has no exceptions, so a DEBUG trap skips each further command and leaves
# its function or loop, until the kernel's own loop is reached.
__tollbox_stop() {
    # A second signal could set the trap again while it is being removed.
    builtin trap '' INT
    __tollbox_status=${__tollbox_status:-$1}
    [[ $- != *e* ]] || __tollbox_options+=e
    builtin set +e
    builtin shopt -s extdebug
    builtin trap '{
        if [[ $BASH_COMMAND == __tollbox_next || ${FUNCNAME[0]-} == __tollbox_next ]]; then
            builtin trap - DEBUG; builtin shopt -u extdebug; builtin set -E
        elif [[ ${FUNCNAME[0]-} == __tollbox_stop || $BASH_COMMAND == "for __tollbox_once "* ]]; then builtin true
        elif [[ -n ${FUNCNAME[0]-} ]]; then builtin return 2
        else ! builtin break
        fi
    } 2>/dev/null' DEBUG
}

# Under `set -e`, a failure ends the cell and not the shell. A subshell exits as usual.
__tollbox_on_error() {
    if [[ $- == *e* && $BASHPID == "$$" ]]; then
        __tollbox_stop "$1"
    fi
}

__tollbox_options='' __tollbox_status='' __tollbox_is_running='' __tollbox_restore=''
set -E
trap '{ __tollbox_on_error $?; } 2>/dev/null' ERR
