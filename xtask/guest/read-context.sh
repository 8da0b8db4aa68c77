#!/bin/sh
# Prints a file of the context CD. The CD is mounted only meanwhile, since the host swaps it.

[ -e /dev/sr0 ] || exit 1
folder=/run/cd.$$
mkdir "$folder"
trap 'rmdir "$folder"' EXIT

# The first read after a swap can fail.
for pause in 0.3 1 0; do
    for drive in /dev/sr*; do
        mount -t iso9660 -o ro "$drive" "$folder" 2>/dev/null || continue
        [ -e "$folder/context.sh" ] && cat "$folder/$1"
        status=$?
        umount "$folder"
        [ $status = 0 ] && exit
    done
    sleep $pause
done
exit 1
