variable "backup_id" {
  description = "One of the VM's backup_ids"
  type        = number
}

resource "opennebula_backup_restore" "rescue" {
  name         = "rescue"
  backup_id    = var.backup_id
  datastore_id = 1
}

resource "opennebula_virtual_machine" "rescue" {
  name        = "rescue"
  template_id = opennebula_backup_restore.rescue.template_id
}
