#!/bin/sh
mkdir .classes
java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xms128m -Xmx768m -Xss16m -cp '/usr/share/scala-2.11/lib/*' \
    scala.tools.nsc.Main -usejavacp -encoding UTF-8 -d .classes "$@" || exit
exec sh /opt/tollbox/jvm/main.sh "$1" /usr/share/java/scala-library.jar
