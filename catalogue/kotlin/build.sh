#!/bin/sh
# Compiles into .classes, and writes there the arguments that start the program.
libraries=$KOTLIN_LIB/kotlin-stdlib.jar:$KOTLIN_LIB/kotlinx-coroutines-core-jvm.jar:$KOTLIN_LIB/kotlin-test.jar
sh /opt/tollbox/kotlin/compile.sh -cp "$libraries" -d .classes "$@" || exit
exec sh /opt/tollbox/jvm/main.sh "$1" "$libraries:$KOTLIN_LIB/kotlin-reflect.jar"
