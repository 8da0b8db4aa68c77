resource "opennebula_cluster" "rack" {
  name = "rack-1"
}

# A simulated host. For a real one, set type = "kvm" and leave out the custom block.
resource "opennebula_host" "node" {
  name       = "node-1.example.com"
  type       = "custom"
  cluster_id = opennebula_cluster.rack.id

  custom {
    information    = "dummy"
    virtualization = "dummy"
  }

  overcommit {
    cpu    = 6400              # 64 cores
    memory = 256 * 1024 * 1024 # 256 GiB
  }
}
