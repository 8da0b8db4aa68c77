resource "opennebula_image" "data" {
  name         = "acc-data"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 16
  persistent   = true
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64
  disk {
    image_id = opennebula_image.data.id
    size     = 64
  }
}
