resource "opennebula_image" "root" {
  name         = "acc-root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 16
  dev_prefix   = "vd"
}

resource "opennebula_virtual_network" "lan" {
  name            = "acc-lan"
  type            = "fw"
  bridge          = "br0"
  security_groups = []
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "198.51.100.200"
  size               = 8
}

resource "opennebula_security_group" "s" {
  name = "acc-sg"
  rule {
    rule_type = "INBOUND"
    protocol  = "TCP"
    range     = "22"
  }
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 192
  disk {
    image_id = opennebula_image.root.id
  }
  context    = { NETWORK = "YES" }
  memory_max = 512
  nic {
    network_id      = opennebula_virtual_network_address_range.lan.virtual_network_id
    security_groups = [opennebula_security_group.s.id]
  }
}
