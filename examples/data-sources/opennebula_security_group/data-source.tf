# The group that every new network starts with.
data "opennebula_security_group" "default" {
  id = 0
}
