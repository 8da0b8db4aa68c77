data "opennebula_host" "first" {
  id = 0
}

output "state" {
  value = data.opennebula_host.first.state_name
}
