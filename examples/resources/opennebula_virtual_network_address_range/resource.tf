resource "opennebula_virtual_network" "lan" {
  name = "lan"
}

resource "opennebula_virtual_network_address_range" "servers" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4_6"
  ip4                = "192.0.2.10"
  global_prefix      = "2001:db8::"
  size               = 100
  hold_ips           = ["192.0.2.53"]
}
