#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. The whole system is in memory, so tests may write to any disk.

/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev

while read -r module; do
    # shellcheck disable=SC2086 # A path and its parameters.
    insmod $module
done </etc/modules
acpid -d 2>/dev/null &

# An address answers only through its own NIC, so that an answer proves the NIC to be there.
echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
echo 2 >/proc/sys/net/ipv4/conf/all/arp_announce
ip link set lo up

# One reader takes the events in turn, so that two never set addresses at once.
mkfifo /run/events
exec 3<>/run/events
uevent /bin/on-event &

refresh_context() {
    read-context context.sh >/run/context.new && mv /run/context.new /run/context
    sed -n "s/^INIT_SCRIPTS='\(.*\)'$/\1/p" /run/context | while read -r name; do
        # The drivers of 7.4.0 leave quotes around the file's name.
        (read-context "$name" || read-context "'$name'") | sh
    done
}

: >/run/context
refresh_context
set-addresses
keep-home
# Shutdowns must go by ACPI, which tests make the guest deaf to.
for port in /dev/vport*; do
    [ -e "$port" ] && qemu-ga -d -p "$port" -t /run -b guest-shutdown
done
# Last, so that a guest which lets a test in is ready for it.
dropbear -s -r /etc/host-key

while :; do
    read -r event <&3 || continue
    [ "$event" = context ] && refresh_context
    set-addresses
done
