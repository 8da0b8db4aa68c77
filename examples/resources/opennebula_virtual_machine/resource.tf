resource "opennebula_image" "root" {
  name         = "root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 64
}

resource "opennebula_virtual_network" "lan" {
  name = "lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 16
}

resource "opennebula_virtual_machine" "web" {
  name   = "web"
  cpu    = 0.1
  memory = 128

  context = {
    NETWORK      = "YES"
    SET_HOSTNAME = "$NAME"
  }

  disk {
    image_id = opennebula_image.root.id
    size     = 128
  }

  nic {
    # Taking the ID from the range makes the VM wait until there are addresses.
    network_id = opennebula_virtual_network_address_range.lan.virtual_network_id
  }
}

output "address" {
  value = opennebula_virtual_machine.web.ip
}
