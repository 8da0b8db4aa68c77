#!/bin/sh
# Passes on those of the kernel's events that can change an address.

case "$ACTION $SUBSYSTEM $DEVNAME" in
"add net "* | "remove net "*) echo nic >/run/events ;;
"add block sr"* | "change block sr"*) echo context >/run/events ;;
esac
