resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 0.1
  memory = 64
  tags   = { role = "database" }
}

data "opennebula_virtual_machine" "db" {
  name       = opennebula_virtual_machine.db.name
  state_name = "RUNNING"
}

output "memory" {
  value = data.opennebula_virtual_machine.db.memory
}
