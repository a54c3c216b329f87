#!/bin/sh
mkdir .classes
compile() { java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xms128m -Xmx768m -Xss16m "$@" -usejavacp -encoding UTF-8 -d .classes; }
if [ ! -d /opt/toolchain ]; then
    compile -cp '/usr/share/scala-2.11/lib/*' scala.tools.nsc.Main "$@" || exit
    exec sh /opt/tollbox/jvm/main.sh "$1" /usr/share/java/scala-library.jar
fi

jars() { find /opt/toolchain -regextype posix-extended -regex ".*/($1)[-_][0-9][^/]*\.jar" -printf '%p:'; }
library=$(jars 'scala3?-library')
compiler=$library$(jars 'scala3-(compiler|interfaces)|tasty-core|scala-asm|(compiler|util)-interface')
if ! errors=$(compile -cp "$compiler" dotty.tools.dotc.Main -color:never "$@" 2>&1); then
    # Scala 2's syntax, such as a method with no `=`, is taken only in a mode that refuses some of Scala 3's.
    case $errors in
    *3.0-migration* | *"no longer supported"* | *"'=' expected, but '{' found"*)
        compile -cp "$compiler" dotty.tools.dotc.Main -color:never -source:3.0-migration -nowarn "$@" || exit
        ;;
    *) echo "$errors" >&2 && exit 1 ;;
    esac
elif [ -n "$errors" ]; then
    echo "$errors" >&2
fi
exec sh /opt/tollbox/jvm/main.sh "$1" "${library%:}"
