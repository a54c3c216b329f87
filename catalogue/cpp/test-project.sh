#!/bin/sh
# Builds a CMake project. Runs the tests that it registers with CTest, or else each Catch2 or GoogleTest program.
build=/tmp/build source=$PWD
# Some projects name their files after their folder, which a list of files does not have.
set -- ./*_test.cpp
if [ "$PWD" = /box ] && [ $# = 1 ] && [ -f "$1" ] && grep -q 'CMAKE_CURRENT_SOURCE_DIR} NAME)' CMakeLists.txt; then
    source=/tmp/$(basename "$1" _test.cpp)
    ln -s /box "$source"
fi
(cd /tmp && cmake -S "$source" -B $build -Wno-deprecated) || exit
# A build that runs the tests itself fails with them, and their reports are still wanted.
cmake --build $build --parallel 2
status=$?

if [ $status = 0 ] && ctest --test-dir $build --show-only | grep -q '^Total Tests: [1-9]'; then
    exec ctest --test-dir $build --output-on-failure --output-junit "$TOLLBOX_REPORTS/ctest.xml"
fi
cd $build || exit
find . -name CMakeFiles -prune -o -type f -perm -u+x ! -name '*.so*' -print >/tmp/programs
count=0
while IFS= read -r program <&3; do
    report=$TOLLBOX_REPORTS/$((count += 1)).xml
    if grep -qa -e '--list-reporters' "$program"; then
        set -- --reporter junit --out "$report"
    elif grep -qa InitGoogleTest "$program"; then
        set -- --gtest_output="xml:$report"
    else
        continue
    fi
    : >"$report"
    "$program" "$@" || status=1
done 3</tmp/programs
exit $status
