resource "opennebula_image" "root" {
  name         = "acc-root"
  type         = "DATABLOCK"
  datastore_id = 1
  size         = 16
}

resource "opennebula_template" "base" {
  name   = "acc-base"
  cpu    = 0.1
  vcpu   = 1
  memory = 64

  disk {
    image_id = opennebula_image.root.id
  }
}

resource "opennebula_virtual_machine" "original" {
  name        = "acc-vm"
  template_id = opennebula_template.base.id
}
