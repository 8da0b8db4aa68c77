import {
  to = opennebula_default_quotas.users
  id = "users"
}
