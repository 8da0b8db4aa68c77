resource "opennebula_user" "ann" {
  name          = "acc-ann"
  password      = "example-only"
  primary_group = 1
}

resource "opennebula_image" "root" {
  name         = "acc-root"
  datastore_id = 1
  type         = "DATABLOCK"
  size         = 16
  permissions  = "644"
}

resource "opennebula_template" "base" {
  name        = "acc-base"
  cpu         = 0.1
  memory      = 64
  permissions = "644"
  disk {
    image_id       = opennebula_image.root.id
    total_iops_sec = 500
  }
}

provider "opennebula" {
  alias    = "ann"
  username = "acc-ann"
  password = "example-only"
}

resource "opennebula_virtual_machine" "vm" {
  provider    = opennebula.ann
  name        = "acc-vm"
  template_id = opennebula_template.base.id
  depends_on  = [opennebula_user.ann]
  disk {
    image_id = opennebula_image.root.id
    size     = 64
  }
}
