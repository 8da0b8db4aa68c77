#!/bin/sh
# Takes the lines that have the comment $1 out of each user's authorized_keys, and writes all to disk.

# shellcheck disable=SC2016 # It is expanded by the shell that runs it.
remove='
for file in "$2"/.ssh/authorized_keys* /root/.ssh/authorized_keys* /home/*/.ssh/authorized_keys* \
    "$2"/.ssh/authorized_keys.d/* /etc/ssh/authorized_keys/* /etc/ssh/authorized_keys.d/*; do
    [ -f "$file" ] && grep -qF -e "$1" "$file" 2>/dev/null || continue
    others=$(grep -vF -e "$1" "$file")
    # In place, which keeps its owner, mode and labels.
    if [ -n "$others" ]; then printf "%s\n" "$others" >"$file"; else cat /dev/null >"$file"; fi || exit
done'

# Guests give the key to root too, whose file only root can read.
if [ "$(id -u)" != 0 ] && sudo -n sh -c : 2>/dev/null; then
    sudo -n sh -c "$remove" sh "$1" "$HOME" || exit
else
    sh -c "$remove" sh "$1" "$HOME" || exit
fi
sync
