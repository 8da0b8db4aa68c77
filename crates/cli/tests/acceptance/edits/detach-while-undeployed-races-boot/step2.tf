resource "opennebula_image" "root" {
  name         = "acc-root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 16
  dev_prefix   = "vd"
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 192
  disk {
    image_id = opennebula_image.root.id
  }
  desired_state = "undeployed"
}
