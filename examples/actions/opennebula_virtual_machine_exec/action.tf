resource "opennebula_image" "root" {
  name         = "root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 64
}

resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 0.1
  memory = 128

  disk {
    image_id = opennebula_image.root.id
  }
}

# terraform apply -invoke=action.opennebula_virtual_machine_exec.db
action "opennebula_virtual_machine_exec" "db" {
  config {
    virtual_machine_id = opennebula_virtual_machine.db.id
    command            = "systemctl is-active postgresql"
  }
}
