#!/bin/sh
# Compiles the build driver and the harnesses, and lists the test libraries' jars if they are installed.
set -e
jars=$(for name in junit-jupiter-api junit-jupiter-params junit-jupiter-engine junit-vintage-engine junit4 hamcrest \
    junit-platform-commons junit-platform-engine junit-platform-launcher opentest4j apiguardian-api univocity-parsers \
    assertj-core byte-buddy javatuples; do
    printf ':/usr/share/java/%s.jar' $name
done)
echo "-cp /opt/prepared:.classes:.$jars:/opt/toolchain/environment/libraries.jar" >junit
set -- /opt/tollbox/java/*.java /opt/tollbox/java/tollbox/*.java
[ ! -d /opt/tollbox/jvm ] || set -- "$@" /opt/tollbox/jvm/RunTests.java
[ ! -f /usr/share/java/junit-platform-launcher.jar ] || set -- "$@" /opt/tollbox/java/junit/JUnit.java
# String concatenation is compiled inline, since linking each one at run time would slow every start.
javac -XDstringConcat=inline -cp ".$jars" -d . "$@"
