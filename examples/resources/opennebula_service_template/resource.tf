resource "opennebula_template" "node" {
  name   = "node"
  cpu    = 0.1
  memory = 128
}

resource "opennebula_service_template" "shop" {
  name = "shop"
  template = jsonencode({
    name       = "shop"
    deployment = "straight"
    roles = [
      { name = "db", type = "vm", template_id = opennebula_template.node.id, cardinality = 1 },
      { name = "web", type = "vm", template_id = opennebula_template.node.id, cardinality = 2, parents = ["db"] },
    ]
  })
}
