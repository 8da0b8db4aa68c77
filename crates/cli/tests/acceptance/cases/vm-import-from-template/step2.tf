resource "opennebula_image" "root" {
  name         = "acc-root"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 16
}

resource "opennebula_template" "base" {
  name   = "acc-base"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  disk {
    image_id = opennebula_image.root.id
  }
}

removed {
  from = opennebula_virtual_machine.original

  lifecycle {
    destroy = false
  }
}

data "opennebula_virtual_machines" "found" {
  name_regex = "^acc-vm$"
}

import {
  to = opennebula_virtual_machine.adopted
  id = tostring(data.opennebula_virtual_machines.found.virtual_machines[0].id)
}

resource "opennebula_virtual_machine" "adopted" {
  name        = "acc-vm"
  template_id = opennebula_template.base.id
}

output "found" {
  value = tostring(data.opennebula_virtual_machines.found.virtual_machines[0].id)
}
