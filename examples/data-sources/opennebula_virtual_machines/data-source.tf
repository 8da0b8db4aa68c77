resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 0.1
  memory = 64
  tags   = { role = "replica" }
}

data "opennebula_virtual_machines" "replicas" {
  tags      = { role = "replica" }
  tags_none = { retired = "yes" }
  sort_by   = "name"

  depends_on = [opennebula_virtual_machine.db]
}

output "addresses" {
  value = data.opennebula_virtual_machines.replicas.virtual_machines[*].ip
}
