resource "opennebula_virtual_network" "lan" {
  name = "lan"
}

data "opennebula_virtual_network" "lan" {
  name = opennebula_virtual_network.lan.name
}

output "mtu" {
  value = data.opennebula_virtual_network.lan.mtu
}
