resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 0.1
  memory = 128
}

resource "opennebula_virtual_machine_snapshot" "before_upgrade" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  name               = "before-upgrade"
}
