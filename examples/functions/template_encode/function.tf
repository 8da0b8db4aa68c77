output "template" {
  value = provider::opennebula::template_encode({
    cpu     = 0.1
    context = { network = true }
    nic     = [{ network_id = 0 }, { network_id = 4 }]
  })
}
