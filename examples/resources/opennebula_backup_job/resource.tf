# The dummy driver stores nothing. Real ones are "restic" and "rsync", with their settings in tags.
resource "opennebula_datastore" "backups" {
  name = "backups"
  type = "backup"

  custom {
    datastore = "dummy"
    transfer  = "-"
  }
}

resource "opennebula_virtual_machine" "db" {
  name   = "db"
  cpu    = 1
  memory = 512
}

resource "opennebula_backup_job" "nightly" {
  name                = "nightly"
  virtual_machine_ids = [opennebula_virtual_machine.db.id]
  datastore_id        = opennebula_datastore.backups.id
  mode                = "INCREMENT"
  keep_last           = 7

  schedule {
    time   = "2035-01-01T02:00:00Z"
    repeat = "weekly"
    days   = [1, 2, 3, 4, 5]
  }
}
