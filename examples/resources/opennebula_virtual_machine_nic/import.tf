import {
  to = opennebula_virtual_machine_nic.replication
  id = "7:2"
}
