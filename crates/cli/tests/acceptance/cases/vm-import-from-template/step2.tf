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

variable "vm_id" {
  type = string
}

import {
  to = opennebula_virtual_machine.adopted
  id = var.vm_id
}

resource "opennebula_virtual_machine" "adopted" {
  name        = "acc-vm"
  template_id = opennebula_template.base.id
}
