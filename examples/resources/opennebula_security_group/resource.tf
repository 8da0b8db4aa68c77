resource "opennebula_security_group" "web" {
  name = "web"

  rule {
    rule_type = "INBOUND"
    protocol  = "TCP"
    range     = "80,443"
  }

  rule {
    rule_type = "OUTBOUND"
    protocol  = "ALL"
  }
}

# A group filters only where the driver makes rules, and the default group would let everything through.
resource "opennebula_virtual_network" "web" {
  name            = "web"
  type            = "fw"
  security_groups = [opennebula_security_group.web.id]
}
