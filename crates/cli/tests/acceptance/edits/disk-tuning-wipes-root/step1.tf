resource "opennebula_image" "root" {
  name         = "acc-root"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 64
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64

  disk {
    image_id = opennebula_image.root.id
  }
}
