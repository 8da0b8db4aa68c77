resource "opennebula_template" "node" {
  name   = "node"
  cpu    = 0.1
  memory = 128
}

resource "opennebula_service_template" "shop" {
  name = "shop"
  template = jsonencode({
    name  = "shop"
    roles = [{ name = "web", type = "vm", template_id = opennebula_template.node.id, cardinality = 1 }]
  })
}

resource "opennebula_service" "shop" {
  name        = "shop-staging"
  template_id = opennebula_service_template.shop.id

  # Change the number to scale the role in place.
  extra_template = jsonencode({
    roles = [{ name = "web", cardinality = 2 }]
  })
}
