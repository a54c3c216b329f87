#!/bin/sh
# Compiles the current folder's sources, and runs their tests with JUnit's console.
set -e
classes=/tmp/classes
mkdir $classes
find . -name '.?*' -prune -o -name '*.java' ! -name module-info.java -print >/tmp/all
grep -E '/src/(main|test)/java/' /tmp/all >/tmp/sources || cp /tmp/all /tmp/sources
# javac refuses a byte order mark.
xargs -rd '\n' sed -i '1s/^\xef\xbb\xbf//' </tmp/sources
find . -name '.?*' -prune -o -type d -regex '.*/src/\(main\|test\)/resources' -exec cp -rT {} $classes ';'

jars=$(sed 's|^-cp /opt/prepared:.classes:.:||' /opt/prepared/junit)
for name in junit-platform-console junit-platform-reporting picocli open-test-reporting-events open-test-reporting-schema; do
    jars=$jars:/usr/share/java/$name.jar
done
xargs -d '\n' javac -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 -encoding UTF-8 -parameters -nowarn -cp "$jars" \
    -d $classes </tmp/sources || exit 1
: >"$TOLLBOX_REPORTS/TEST-junit-jupiter.xml"
exec java @/opt/tollbox/java/running -Xmx600m -ea -cp "$classes:$jars" org.junit.platform.console.ConsoleLauncher execute \
    --scan-class-path=$classes --include-classname='.*' --reports-dir="$TOLLBOX_REPORTS" --disable-banner \
    --disable-ansi-colors
