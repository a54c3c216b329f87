# shellcheck shell=bash
# Writes the record of results, for the harnesses that are shell scripts.

tollbox_record() { printf '%s\n' "$1" >>/tmp/.tollbox/record.jsonl; }

# Sets the variable named $1 to $2 as a JSON string.
tollbox_quote() {
    local text=${2:0:2000}
    text=${text//\\/\\\\}
    text=${text//\"/\\\"}
    printf -v "$1" '"%s"' "${text//[[:cntrl:]]/ }"
}

# usage: tollbox_test NAME pass|fail|skip [MESSAGE]
tollbox_test() {
    local name message=null
    tollbox_quote name "$1"
    [[ -z ${3-} ]] || tollbox_quote message "$3"
    tollbox_record "{\"test\":{\"name\":$name,\"result\":\"$2\",\"message\":$message}}"
}

tollbox_failure() {
    local message
    tollbox_quote message "$1"
    tollbox_record "{\"failure\":$message}"
}

tollbox_end() { tollbox_record '{"end":true}'; }
