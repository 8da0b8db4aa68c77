resource "opennebula_virtual_data_center" "shared" {
  name = "shared"

  zones {
    cluster_ids = [0]
  }
}

resource "opennebula_group" "web" {
  name                     = "web"
  exclude_from_default_vdc = true
}

resource "opennebula_virtual_data_center_group" "web" {
  virtual_data_center_id = opennebula_virtual_data_center.shared.id
  group_id               = opennebula_group.web.id
}
