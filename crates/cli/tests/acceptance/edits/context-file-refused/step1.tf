resource "opennebula_image" "script" {
  name         = "acc-setup.sh"
  type         = "CONTEXT"
  datastore_id = 2
  path         = "/var/tmp/setup.sh"
}

resource "opennebula_virtual_machine" "vm" {
  name   = "acc-vm"
  cpu    = 0.1
  memory = 64
  context = {
    ROLE     = "a"
    FILES_DS = "$FILE[IMAGE_ID=${opennebula_image.script.id}]"
  }
}
