resource "opennebula_group" "web" {
  name                     = "web"
  exclude_from_default_vdc = true
}

resource "opennebula_virtual_data_center" "web" {
  name      = "web"
  group_ids = [opennebula_group.web.id]

  zones {
    host_ids      = [-10] # every host
    datastore_ids = [0, 1]
  }
}
