resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64

  disk {
    volatile_type = "fs"
    size          = 100
  }

  disk {
    volatile_type = "fs"
    size          = 200
  }
}
