# The network's ID, then the range's.
import {
  to = opennebula_virtual_network_address_range.example
  id = "123:0"
}
