resource "opennebula_virtual_network" "lan" {
  name         = "lan"
  type         = "bridge"
  gateway      = "192.0.2.1"
  network_mask = "255.255.255.0"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.10"
  size               = 100
}

# Ten of those addresses, set aside as a network of their own.
resource "opennebula_virtual_network" "team" {
  name             = "team"
  reservation_vnet = opennebula_virtual_network_address_range.lan.virtual_network_id
  reservation_size = 10
}
