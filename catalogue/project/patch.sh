#!/bin/sh
# Applies /tmp/input, whether or not its paths start with `a/` and `b/`, and whichever line endings it and the files have.
apply() { patch --batch --forward --binary --no-backup-if-mismatch "$@"; }
sed -e '1s/^\xef\xbb\xbf//' -e "\$a\\" /tmp/input >/tmp/given
sed 's/\r$//' /tmp/given >/tmp/lf
sed -E '/^(--- |\+\+\+ )/!s/^([-+ ].*|)$/&\r/' /tmp/lf >/tmp/crlf
if grep -qE '^(\+\+\+ "?b/|--- "?a/|diff --git "?a/)' /tmp/lf; then levels='1 2'; else levels='0 1'; fi
for level in $levels; do
    for form in given lf crlf; do
        if apply --dry-run -p"$level" -i /tmp/$form >/dev/null 2>&1; then
            apply -p"$level" -i /tmp/$form >&2
            exit
        fi
    done
done
apply --dry-run -p"${levels%% *}" -i /tmp/lf >&2
exit 1
