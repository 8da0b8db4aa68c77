resource "opennebula_security_group" "fw" {
  name = "acc-fw"

  rule {
    protocol  = "TCP"
    rule_type = "INBOUND"
    range     = "8080"
  }

  rule {
    protocol  = "UDP"
    rule_type = "INBOUND"
    range     = "5353"
  }
}
