resource "opennebula_template" "small" {
  name   = "worker-small"
  cpu    = 0.5
  memory = 512
}

data "opennebula_templates" "workers" {
  name_regex = "worker-"
  sort_by    = "memory"

  depends_on = [opennebula_template.small]
}

output "smallest" {
  value = data.opennebula_templates.workers.templates[0].id
}
