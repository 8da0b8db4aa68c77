resource "terraform_data" "sizes" {
  input = tolist([16, 32])
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64

  dynamic "disk" {
    for_each = terraform_data.sizes.output
    content {
      volatile_type = "fs"
      size          = disk.value
    }
  }
}
