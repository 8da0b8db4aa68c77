import {
  to = opennebula_virtual_machine_snapshot.before_upgrade
  id = "7:0"
}
