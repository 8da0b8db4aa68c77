resource "opennebula_image" "root" {
  name         = "acc-root"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 16
}

resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "br-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4"
  ip4                = "192.0.2.100"
  size               = 8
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
  name   = "acc-vm"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  disk {
    image_id = opennebula_image.root.id
  }

  nic {
    network_id = opennebula_virtual_network_address_range.lan.virtual_network_id
  }
}
