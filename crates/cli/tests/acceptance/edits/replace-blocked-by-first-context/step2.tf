resource "terraform_data" "build" {
  input = 2
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64
  context = {
    STAGE = "two"
  }
  lifecycle {
    replace_triggered_by = [terraform_data.build]
  }
}
