#!/bin/bash
# A session's Bash kernel: runs the server's cells in one shell.
#
# A request is NUL-terminated fields: a count, that many NAME=VALUE fields, and the code. A reply is a line of JSON.
# Cells share this shell's names, so ours have a prefix, and `builtin` passes over their functions.

# Cells run outside any function, so that `declare` is global, and on the first line of a command, so that messages
# give their own line numbers. The inner loop absorbs a stray `break`. Descriptor 61 is the server's socket.
# shellcheck disable=SC2016
__tollbox_loop='while { __tollbox_next; } 2>/dev/null; do for __tollbox_once in 1; do builtin eval -- "$__tollbox_code" 61>&-; done; done'

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
    exec "$BASH" --noprofile --norc -c "source ${0@Q}; $__tollbox_loop" bash 61<&0 </dev/null
fi

# Ends the last cell, if any, and reads the next.
__tollbox_next() {
    local __tollbox_last=$?
    builtin trap '' INT
    [[ $- != *x* ]] || __tollbox_options+=x
    builtin set +x
    if [[ -n $__tollbox_is_running ]]; then
        __tollbox_end "${__tollbox_status:-$__tollbox_last}"
    fi
    __tollbox_read_request || builtin exit 0
    [[ $__tollbox_options != *e* ]] || builtin set -e
    [[ $__tollbox_options != *x* ]] || __tollbox_code="builtin set -x; $__tollbox_code"
    __tollbox_options='' __tollbox_status='' __tollbox_is_running=1
    builtin trap '{ __tollbox_stop 130; } 2>/dev/null' INT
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

# Abandons the cell with a status. Bash has no exceptions, so a DEBUG trap leaves a function or skips a command at each
# step, until the kernel's loop is reached.
__tollbox_stop() {
    [[ -z $__tollbox_status ]] || return 0
    __tollbox_status=$1
    [[ $- != *e* ]] || __tollbox_options+=e
    builtin set +e
    builtin shopt -s extdebug
    builtin trap '{
        if [[ $BASH_COMMAND == __tollbox_next || ${FUNCNAME[0]-} == __tollbox_next ]]; then
            builtin trap - DEBUG; builtin shopt -u extdebug; builtin set -E
        elif [[ ${FUNCNAME[0]-} == __tollbox_stop ]]; then builtin true
        elif [[ -n ${FUNCNAME[0]-} ]]; then builtin return 2
        else ! builtin continue 1000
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
