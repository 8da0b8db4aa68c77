# Any connection setting that is unknown at plan will do, such as a rotated password.
resource "terraform_data" "login" {
  input = { username = "oneadmin", revision = 2 }
}

provider "opennebula" {
  username = terraform_data.login.output.username
}

resource "opennebula_virtual_machine" "vm" {
  name           = "acc-vm"
  cpu            = 0.1
  memory         = 64
  on_disk_change = "recreate"

  disk {
    volatile_type = "swap"
    size          = 16
  }
}
