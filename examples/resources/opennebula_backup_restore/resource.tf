variable "vm_name" {
  type    = string
  default = "db"
}

data "opennebula_virtual_machine" "damaged" {
  name = var.vm_name
}

resource "opennebula_backup_restore" "rescue" {
  name         = "rescue"
  backup_id    = max(data.opennebula_virtual_machine.damaged.backup_ids...)
  datastore_id = 1

  # Otherwise the next backup would replace it.
  lifecycle {
    ignore_changes = [backup_id]
  }
}

resource "opennebula_virtual_machine" "rescue" {
  name        = "rescue"
  template_id = opennebula_backup_restore.rescue.template_id
}
