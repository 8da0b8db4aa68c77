resource "opennebula_security_group" "fw" {
  name = "acc-fw"

  rule {
    protocol  = "UDP"
    rule_type = "INBOUND"
    range     = "5353"
  }
}
