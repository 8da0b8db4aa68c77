#!/bin/sh
# Takes the lines that have the comment $1 out of each user's authorized_keys, and writes all to disk.

# shellcheck disable=SC2016 # It is expanded by the shell that runs it.
remove='
comment=$1
clear() {
    for file; do
        [ -f "$file" ] && grep -qF -e "$comment" "$file" 2>/dev/null || continue
        others=$(grep -vF -e "$comment" "$file")
        # In place, which keeps its owner, mode and labels.
        if [ -n "$others" ]; then printf "%s\n" "$others" >"$file"; else cat /dev/null >"$file"; fi || exit
    done
}
clear /etc/ssh/authorized_keys/* /etc/ssh/authorized_keys.d/* /etc/dropbear/authorized_keys
{
    printf "%s\n" "$2" /root /home/* /etc/skel
    cut -d : -f 6 /etc/passwd 2>/dev/null
} | while read -r home; do
    clear "$home"/.ssh/authorized_keys* "$home"/.ssh/authorized_keys.d/*
done'

# Guests give the key to root too, whose file only root can read.
if [ "$(id -u)" != 0 ] && sudo -n sh -c : 2>/dev/null; then
    sudo -n sh -c "$remove" sh "$1" "$HOME" || exit
else
    sh -c "$remove" sh "$1" "$HOME" || exit
fi
sync
