data "opennebula_user" "admin" {
  name = "oneadmin"
}

output "groups" {
  value = data.opennebula_user.admin.groups
}
