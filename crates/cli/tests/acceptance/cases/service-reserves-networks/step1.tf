resource "opennebula_virtual_network" "pool" {
  name   = "acc-pool"
  type   = "dummy"
  bridge = "acc-pool"
}

resource "opennebula_virtual_network_address_range" "pool" {
  virtual_network_id = opennebula_virtual_network.pool.id
  ar_type            = "IP4"
  ip4                = "10.46.0.10"
  size               = 32
}

resource "opennebula_template" "node" {
  name   = "acc-node"
  cpu    = 0.1
  vcpu   = 1
  memory = 64
}

locals {
  pool = tostring(opennebula_virtual_network_address_range.pool.virtual_network_id)
}

resource "opennebula_service_template" "cluster" {
  name = "acc-cluster"
  template = jsonencode({
    TEMPLATE = {
      BODY = {
        name       = "acc-cluster"
        deployment = "straight"
        networks = {
          control = "M|network|Control plane| |reserve_from:${local.pool}:SIZE=2"
          worker  = "M|network|Workers| |reserve_from:${local.pool}:SIZE=4"
        }
        roles = [
          {
            name        = "control"
            cardinality = 1
            vm_template = tonumber(opennebula_template.node.id)

            vm_template_contents = "NIC = [ NAME = \"eth_control\", NETWORK_ID = \"$control\" ]\n"
          },
          {
            name        = "worker"
            cardinality = 1
            parents     = ["control"]
            vm_template = tonumber(opennebula_template.node.id)

            vm_template_contents = "NIC = [ NAME = \"eth_worker\", NETWORK_ID = \"$worker\" ]\n"
          },
        ]
      }
    }
  })
}

resource "opennebula_service" "cluster" {
  name        = "acc-run"
  template_id = opennebula_service_template.cluster.id

  # jsonencode sorts keys, so `extra` comes first; both networks share one array element.
  extra_template = jsonencode({
    networks_values = [{
      control = { reserve_from = local.pool, extra = "NAME=acc-control\nSIZE=2" }
      worker  = { reserve_from = local.pool, extra = "NAME=acc-worker\nSIZE=4" }
    }]
  })
}
