resource "opennebula_virtual_router_instance_template" "edge" {
  name   = "edge"
  cpu    = 0.1
  memory = 128

  context = {
    NETWORK = "YES"
  }
}

resource "opennebula_virtual_router" "edge" {
  name                 = "edge"
  instance_template_id = opennebula_virtual_router_instance_template.edge.id
}

resource "opennebula_virtual_network" "lan" {
  name = "lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "192.0.2.1"
  size               = 16
}

resource "opennebula_virtual_router_nic" "gateway" {
  virtual_router_id = opennebula_virtual_router.edge.id
  network_id        = opennebula_virtual_network_address_range.lan.virtual_network_id
  floating_ip       = true
  ip                = "192.0.2.1"
}
