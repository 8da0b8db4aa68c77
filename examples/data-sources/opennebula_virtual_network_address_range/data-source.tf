resource "opennebula_virtual_network" "lan" {
  name   = "lan"
  type   = "dummy"
  bridge = "br0"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "10.22.0.10"
  size               = 100
}

data "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  cidr               = "10.22.0.0/24"

  depends_on = [opennebula_virtual_network_address_range.lan]
}

output "last_address" {
  value = data.opennebula_virtual_network_address_range.lan.ip4_end
}
