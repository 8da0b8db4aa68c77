resource "opennebula_virtual_machine_group" "spread" {
  name = "spread"

  role {
    name   = "web"
    policy = "ANTI_AFFINED"
  }
}

data "opennebula_virtual_machine_group" "spread" {
  name = opennebula_virtual_machine_group.spread.name
}

output "roles" {
  value = data.opennebula_virtual_machine_group.spread.role[*].name
}
