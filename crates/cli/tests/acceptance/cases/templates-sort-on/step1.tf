resource "opennebula_template" "a" {
  name   = "acc-a"
  cpu    = 0.1
  vcpu   = 1
  memory = 1024
}

resource "opennebula_template" "b" {
  name   = "acc-b"
  cpu    = 0.1
  vcpu   = 1
  memory = 64
}

resource "opennebula_template" "c" {
  name   = "acc-c"
  cpu    = 0.1
  vcpu   = 1
  memory = 128
}

data "opennebula_templates" "up" {
  name_regex = "^acc-"
  sort_on    = "memory"
  order      = "ASC"

  depends_on = [opennebula_template.a, opennebula_template.b, opennebula_template.c]
}

data "opennebula_templates" "down" {
  name_regex = "^acc-"
  sort_on    = "memory"
  order      = "DESC"

  depends_on = [opennebula_template.a, opennebula_template.b, opennebula_template.c]
}

output "up" {
  value = data.opennebula_templates.up.templates[*].name
}

output "down" {
  value = data.opennebula_templates.down.templates[*].name
}
