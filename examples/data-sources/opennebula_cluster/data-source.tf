data "opennebula_cluster" "default" {
  name = "default"
}

output "cluster_id" {
  value = data.opennebula_cluster.default.id
}
