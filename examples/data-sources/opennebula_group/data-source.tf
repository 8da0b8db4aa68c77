data "opennebula_group" "users" {
  name = "users"
}

output "administrators" {
  value = data.opennebula_group.users.admins
}
