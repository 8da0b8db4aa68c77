resource "opennebula_virtual_network" "blue" {
  name   = "acc-blue"
  type   = "dummy"
  bridge = "br-blue"
  tags   = { tier = "acc-internal" }
}

resource "opennebula_virtual_network_address_range" "blue" {
  virtual_network_id = opennebula_virtual_network.blue.id
  ar_type            = "IP4"
  ip4                = "10.47.1.10"
  size               = 8
}

resource "opennebula_virtual_network" "green" {
  name   = "acc-green"
  type   = "dummy"
  bridge = "br-green"
  tags   = { tier = "acc-internal" }
}

resource "opennebula_virtual_network_address_range" "green" {
  virtual_network_id = opennebula_virtual_network.green.id
  ar_type            = "IP4"
  ip4                = "10.47.2.10"
  size               = 8
}

data "opennebula_virtual_network" "pick" {
  tags = { tier = "acc-internal" }
  cidr = "10.47.2.0/24"

  depends_on = [opennebula_virtual_network_address_range.blue, opennebula_virtual_network_address_range.green]
}

output "picked" {
  value = data.opennebula_virtual_network.pick.name
}
