resource "opennebula_template" "node" {
  name   = "node"
  cpu    = 0.1
  memory = 64
}

resource "opennebula_service_template" "shop" {
  name = "shop"
  template = jsonencode({
    TEMPLATE = {
      BODY = {
        name  = "shop"
        roles = [{ name = "web", cardinality = 1, vm_template = tonumber(opennebula_template.node.id) }]
      }
    }
  })
}

resource "opennebula_service" "shop" {
  name        = "shop"
  template_id = opennebula_service_template.shop.id
}

data "opennebula_service" "shop" {
  name = opennebula_service.shop.name
}

output "web_vms" {
  value = data.opennebula_service.shop.roles[0].nodes
}
