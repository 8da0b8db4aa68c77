resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "armv-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4"
  ip4                = "198.51.100.77"
  size               = 1

  lifecycle {
    create_before_destroy = true
  }
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  nic {
    network_id = opennebula_virtual_network_address_range.lan.virtual_network_id
    ip         = opennebula_virtual_network_address_range.lan.ip4
  }
}
