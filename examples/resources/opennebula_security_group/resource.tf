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
