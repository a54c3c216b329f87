#!/bin/sh
# Unpacks /tmp/input into the work folder.
if [ "$(head -c 2 /tmp/input)" = PK ]; then
    # 1 is a warning, as for Windows's backslashes.
    unzip -qq -o -P '' /tmp/input || [ $? = 1 ] || exit
else
    tar -xf /tmp/input --no-same-owner --exclude='._*' || exit
fi
chmod -R u+rwX .
rm -rf __MACOSX .DS_Store
# Only regular files go on to the run, so a link within the project becomes a copy.
find . -type l -exec sh -c 'for link; do
    target=$(realpath -eq "$link")
    rm "$link"
    case $target in /box/*) case /box/${link#./} in "$target"/*) ;; *) cp -r "$target" "$link" || exit ;; esac ;; esac
done' sh {} +
