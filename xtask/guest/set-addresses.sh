#!/bin/sh
# Gives each NIC the addresses that the context has for its MAC, or else the one within its MAC.

from_context() {
    awk -F "='|'" -v mac="$1" '
        { value[$1] = $2 }
        $1 ~ /^ETH[0-9]+_MAC$/ && tolower($2) == mac { nic = substr($1, 1, length($1) - 4) }
        END {
            if (nic != "") for (key in value) {
                owner = substr(key, 1, length(key) - 3)
                if (key ~ "^" nic "(_ALIAS[0-9]+)?_IP$" && value[key] != "")
                    if (!((owner "_DETACH") in value) || value[owner "_DETACH"] == "") print value[key]
            }
        }' /run/context
}

from_mac() {
    IFS=: read -r first second a b c d <"$1/address"
    [ "$first:$second" = 02:00 ] && echo "$((0x$a)).$((0x$b)).$((0x$c)).$((0x$d))"
}

for folder in /sys/class/net/eth*; do
    [ -e "$folder" ] || continue
    read -r mac <"$folder/address" || continue
    nic=${folder##*/}
    table=$((${nic#eth} + 1))
    wanted=$(from_context "$mac")
    [ -n "$wanted" ] || wanted=$(from_mac "$folder")
    held=$(ip -o -4 address show dev "$nic" | awk -F '[ /]+' '{ print $4 }')

    for address in $held; do
        echo "$wanted" | grep -qxF "$address" || ip address del "$address/32" dev "$nic"
    done
    for address in $wanted; do
        echo "$held" | grep -qxF "$address" && continue
        ip link set "$nic" up
        ip address add "$address/32" dev "$nic"
        # Replies leave by the NIC that has their address. Another NIC may have had it before.
        ip rule del from "$address" 2>/dev/null
        ip rule add from "$address" table $table
        # Every peer is on the bridge, so there is no need of masks or gateways.
        ip route replace default dev "$nic" table $table
        ip route replace default dev "$nic" metric $table
    done
done
