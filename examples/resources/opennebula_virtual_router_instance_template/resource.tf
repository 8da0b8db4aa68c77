resource "opennebula_virtual_router_instance_template" "edge" {
  name   = "edge"
  cpu    = 0.1
  memory = 128

  context = {
    NETWORK = "YES"
  }
}
