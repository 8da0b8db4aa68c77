resource "opennebula_virtual_network_template" "tenant" {
  name              = "tenant"
  type              = "vxlan"
  physical_device   = "eth1"
  automatic_vlan_id = true
  gateway           = "192.0.2.1"

  address_range {
    ip4  = "192.0.2.10"
    size = 200
  }
}

# A network with those addresses, on a VXLAN of its own.
resource "opennebula_virtual_network" "shop" {
  name        = "shop"
  template_id = opennebula_virtual_network_template.tenant.id
}
