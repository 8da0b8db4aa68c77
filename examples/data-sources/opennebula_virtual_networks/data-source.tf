resource "opennebula_virtual_network" "lan" {
  name   = "lan"
  type   = "dummy"
  bridge = "br0"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "10.21.0.10"
  size               = 100
}

data "opennebula_virtual_networks" "site" {
  cidr    = "10.21.0.0/16"
  sort_by = "name"

  depends_on = [opennebula_virtual_network_address_range.lan]
}

output "names" {
  value = data.opennebula_virtual_networks.site.virtual_networks[*].name
}
