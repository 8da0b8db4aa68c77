# What the server builds from several objects, and the parts of a VM. The test sets `local.step` to 1, and then to 2.

resource "opennebula_virtual_network" "lan" {
  name = "acc-lan"
}

resource "opennebula_virtual_network_address_range" "lan" {
  virtual_network_id = opennebula_virtual_network.lan.id
  ip4                = "10.0.0.1"
  size               = 50
}

locals {
  lan = opennebula_virtual_network_address_range.lan.virtual_network_id
}

resource "opennebula_virtual_router_instance_template" "node" {
  name   = "acc-router-node"
  cpu    = 0.01
  memory = 8
}

resource "opennebula_virtual_router" "edge" {
  name                 = "acc-edge"
  instance_template_id = opennebula_virtual_router_instance_template.node.id
}

resource "opennebula_virtual_router_instance" "edge" {
  name              = "acc-edge"
  virtual_router_id = opennebula_virtual_router.edge.id
}

resource "opennebula_virtual_router_nic" "edge" {
  count             = local.step
  virtual_router_id = opennebula_virtual_router.edge.id
  network_id        = local.lan
  floating_ip       = true
}

resource "opennebula_virtual_machine" "db" {
  name   = "acc-db"
  cpu    = 0.01
  memory = 8
}

resource "opennebula_virtual_machine_disk" "scratch" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  volatile_type      = "fs"
  size               = 8 * local.step
}

resource "opennebula_virtual_machine_nic" "lan" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  network_id         = local.lan
}

resource "opennebula_scheduled_action" "reboot" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  action             = "reboot"
  time               = "203${local.step}-01-06T02:00:00Z"
}

resource "opennebula_template" "node" {
  name   = "acc-node"
  cpu    = 0.01
  memory = 8
}

resource "opennebula_service_template" "shop" {
  template = jsonencode({
    name     = "acc-shop"
    networks = { private = "M|network|| |id:" }
    roles = [{
      name              = "web"
      type              = "vm"
      template_id       = opennebula_template.node.id
      template_contents = { NIC = [{ NETWORK_ID = "$private" }] }
      cooldown          = 0
    }]
  })
}

resource "opennebula_service" "shop" {
  name        = "acc-shop"
  template_id = opennebula_service_template.shop.id
  extra_template = jsonencode({
    networks_values = [{ private = { reserve_from = local.lan, extra = "SIZE=4" } }]
    roles           = [{ name = "web", cardinality = local.step }]
  })
}
