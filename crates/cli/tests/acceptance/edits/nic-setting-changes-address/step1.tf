resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "br0"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4"
  ip4                = "192.0.2.10"
  size               = 8
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64

  nic {
    network_id = opennebula_virtual_network_address_range.lan.virtual_network_id
  }
}
