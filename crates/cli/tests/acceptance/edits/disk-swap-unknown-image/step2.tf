resource "opennebula_image" "root" {
  name         = "acc-root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 16
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64
  disk {
    image = "acc-rooot"
  }
}
