data "opennebula_zone" "master" {
  id = 0
}

output "endpoint" {
  value = data.opennebula_zone.master.endpoint
}
