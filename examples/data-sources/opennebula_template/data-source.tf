resource "opennebula_template" "small" {
  name   = "small"
  cpu    = 0.5
  memory = 512
}

data "opennebula_template" "small" {
  name = opennebula_template.small.name
}

output "memory" {
  value = data.opennebula_template.small.memory
}
