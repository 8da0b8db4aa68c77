resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "nsg-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4"
  ip4                = "192.0.2.20"
  size               = 8
}

resource "opennebula_security_group" "old" {
  name = "acc-old"

  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = "8080"
  }
}

resource "opennebula_security_group" "new" {
  name = "acc-new"

  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = "8443"
  }
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  nic {
    network_id      = opennebula_virtual_network_address_range.lan.virtual_network_id
    security_groups = [opennebula_security_group.new.id]
  }
}
