#!/bin/sh
# kotlinc, without its wrapper's start-up.
exec java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xms256m -Xmx1g -Xss16m \
    --add-opens java.base/java.io=ALL-UNNAMED -cp "/opt/prepared:$KOTLIN_LIB/kotlin-compiler.jar" Kotlinc \
    -kotlin-home "$KOTLIN_LIB/.." "$@"
