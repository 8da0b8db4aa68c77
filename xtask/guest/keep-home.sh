#!/bin/sh
# Given keys in its context, the guest acts like an ordinary system: it keeps /root and /opt on its boot
# disk, and adds those keys to root's.

# shellcheck source=/dev/null
keys=$(. /run/context && echo "$SSH_PUBLIC_KEY")
[ -n "$keys" ] || exit 0

mkdir /disk /opt
for partition in /dev/vda1 /dev/sda1; do
    mount -t vfat -o umask=077,quiet "$partition" /disk 2>/dev/null && break
done
mkdir -p /disk/root/.ssh /disk/opt
file=/disk/root/.ssh/authorized_keys
echo "$keys" | cat /root/.ssh/authorized_keys - | while read -r key; do
    grep -qxF "$key" $file 2>/dev/null || echo "$key" >>$file
done
mount --bind /disk/root /root
mount --bind /disk/opt /opt
