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

resource "opennebula_virtual_machine_disk_snapshot" "before_upgrade" {
  virtual_machine_id = opennebula_virtual_machine.db.id
  disk_id            = opennebula_virtual_machine.db.disk[0].disk_id
  name               = "before-upgrade"
}

# Add this when the upgrade has gone wrong. It acts once, and can be deleted afterwards.
resource "opennebula_virtual_machine_rollback" "db" {
  request            = "incident-42"
  virtual_machine_id = opennebula_virtual_machine.db.id
  disk_id            = opennebula_virtual_machine_disk_snapshot.before_upgrade.disk_id
  snapshot_id        = opennebula_virtual_machine_disk_snapshot.before_upgrade.snapshot_id
}
