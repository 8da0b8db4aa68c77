resource "opennebula_virtual_router_instance_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  context = {
    NETWORK = "YES"
  }
}

resource "opennebula_virtual_router" "router" {
  name                 = "acc-router"
  instance_template_id = opennebula_virtual_router_instance_template.tpl.id
}

resource "opennebula_virtual_router_instance" "node" {
  name              = "acc-node"
  virtual_router_id = opennebula_virtual_router.router.id

  context = {
    PROFILE = "strict"
  }
}

resource "opennebula_virtual_network" "lan" {
  name   = "acc-lan"
  type   = "dummy"
  bridge = "vrc-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ar_type            = "IP4"
  ip4                = "10.46.0.10"
  size               = 8
}

resource "opennebula_virtual_router_nic" "lan" {
  virtual_router_id = opennebula_virtual_router.router.id
  network_id        = opennebula_virtual_network_address_range.lan.virtual_network_id

  depends_on = [opennebula_virtual_router_instance.node]
}
