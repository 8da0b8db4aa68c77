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
  name        = "shop"
  template_id = opennebula_service_template.shop.id
}

# terraform apply -invoke=action.opennebula_service_scale.web
action "opennebula_service_scale" "web" {
  config {
    service_id  = opennebula_service.shop.id
    role        = "web"
    cardinality = 2
  }
}
