# The router's ID, then the NIC's.
import {
  to = opennebula_virtual_router_nic.example
  id = "123:0"
}
