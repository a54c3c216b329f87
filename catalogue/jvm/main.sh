#!/bin/sh
# Finds the class in .classes that has a `main`, by preference one compiled from the source file $1.
# Writes it to .classes/main, with the class path $2, as arguments for `java`; and to .classes/tests, for RunTests.
export LC_ALL=C
cd .classes 2>/dev/null &&
    mains=$(grep -rlaP --include='*.class' '\x01\x00\x04main' . |
        grep -v '\$' | xargs -rd '\n' grep -laF '([Ljava/lang/String;)V')
if [ -z "$mains" ]; then
    echo 'error: the program has no main function' >&2
    exit 1
fi
main=$({ echo "$mains" | xargs -d '\n' grep -laF -e "$(basename "$1")"; echo "$mains"; } | head -n 1)
main=${main#./}
printf -- '-cp .classes:.:%s "%s"\n' "$2" "${main%.class}" >main
printf -- '-cp .classes:.:%s:/opt/prepared "-Dmain=%s" RunTests\n' "$2" "$(echo "${main%.class}" | tr / .)" >tests
