# The virtual data center's ID, then the group's.
import {
  to = opennebula_virtual_data_center_group.example
  id = "100:123"
}
