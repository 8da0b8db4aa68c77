import {
  to = opennebula_virtual_machine_disk.scratch
  id = "7:2"
}
