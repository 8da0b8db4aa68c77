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

resource "opennebula_virtual_router_instance" "edge" {
  count             = 2
  name              = "edge-${count.index}"
  virtual_router_id = opennebula_virtual_router.edge.id

  context = {
    SET_HOSTNAME = "$NAME"
  }
}
