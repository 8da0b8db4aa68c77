data "opennebula_virtual_data_center" "default" {
  name = "default"
}

output "vdc_id" {
  value = data.opennebula_virtual_data_center.default.id
}
