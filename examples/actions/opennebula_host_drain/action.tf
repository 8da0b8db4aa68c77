data "opennebula_host" "node" {
  id = 0
}

# terraform apply -invoke=action.opennebula_host_drain.node
action "opennebula_host_drain" "node" {
  config {
    host_id = data.opennebula_host.node.id
  }
}
