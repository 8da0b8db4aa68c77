resource "opennebula_group" "web" {
  name                     = "web"
  exclude_from_default_vdc = true
  can_create               = ["VM", "IMAGE", "TEMPLATE", "SECGROUP"]

  opennebula {
    api_list_order = "ASC"
  }

  tags = {
    cost_center = "4711"
  }
}
