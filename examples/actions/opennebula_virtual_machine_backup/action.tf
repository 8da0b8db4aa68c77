resource "opennebula_datastore" "backups" {
  name = "backups"
  type = "backup"

  custom {
    datastore = "dummy" # In production, "restic" or "rsync".
    transfer  = "-"
  }
}

resource "opennebula_image" "data" {
  name         = "data"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 64
}

resource "opennebula_virtual_machine" "web" {
  name   = "web"
  cpu    = 0.1
  memory = 128

  disk {
    image_id = opennebula_image.data.id
  }
}

# terraform apply -invoke=action.opennebula_virtual_machine_backup.web
action "opennebula_virtual_machine_backup" "web" {
  config {
    virtual_machine_id = opennebula_virtual_machine.web.id
    datastore_id       = opennebula_datastore.backups.id
  }
}
