resource "opennebula_default_quotas" "users" {
  applies_to = "users"

  vm {
    vms    = 200
    memory = 1048576
  }
}
