resource "opennebula_virtual_network" "lan" {
  name   = "lan"
  type   = "dummy"
  bridge = "br0"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "10.23.0.10"
  size               = 100
}

data "opennebula_virtual_network_address_ranges" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip_version         = 4

  depends_on = [opennebula_virtual_network_address_range.lan]
}

output "addresses" {
  value = sum(data.opennebula_virtual_network_address_ranges.lan.address_ranges[*].size)
}
