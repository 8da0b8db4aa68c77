import {
  to = opennebula_virtual_machine_disk_snapshot.before_upgrade
  id = "7:0:2"
}
