resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 0.1
  memory = 128
}

resource "opennebula_virtual_machine_disk" "scratch" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  volatile_type      = "fs"
  filesystem         = "ext4"
  size               = 256
}
