#!/bin/sh
# Makes one jar whose manifest names all the jars of the listed packages, and of those that they depend on.
mkdir -p "$LIBRARIES"
rm -f "$LIBRARIES/libraries.jar"
pending=$(grep -e '-java$' packages) || exit 0
: >seen
while [ -n "$pending" ]; do
    echo "$pending" >>seen
    # shellcheck disable=SC2016
    pending=$(echo "$pending" | xargs dpkg-query --show --showformat='${Depends},' 2>/dev/null | tr ',|' '[\n*]' |
        awk '$1 ~ /-java$/ { print $1 }' | grep -vxFf seen | sort -u)
done
{
    echo 'Class-Path: '
    xargs dpkg --listfiles <seen 2>/dev/null | grep -x '/usr/share/java/.*\.jar' | xargs -r realpath | sort -u | sed 's/^/  /'
} >manifest
jar --create --file "$LIBRARIES/libraries.jar" --manifest manifest
