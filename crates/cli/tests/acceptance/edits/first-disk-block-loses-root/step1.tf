resource "opennebula_image" "root" {
  name         = "acc-root"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 64
}

resource "opennebula_template" "tpl" {
  name   = "acc-tpl"
  cpu    = 0.1
  memory = 64

  disk {
    image_id = opennebula_image.root.id
  }
}

resource "opennebula_virtual_machine" "vm" {
  name        = "acc-vm"
  template_id = opennebula_template.tpl.id
}
