resource "opennebula_cluster" "rack" {
  name = "acc-rack"
}

resource "opennebula_datastore" "scratch" {
  name        = "acc-scratch"
  type        = "system"
  cluster_ids = [opennebula_cluster.rack.id]

  custom {
    transfer = "dummy"
  }
}
