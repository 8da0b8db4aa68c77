resource "opennebula_virtual_machine" "web" {
  name   = "web"
  cpu    = 0.1
  memory = 128
}

# terraform apply -invoke=action.opennebula_virtual_machine_resume.web
action "opennebula_virtual_machine_resume" "web" {
  config {
    virtual_machine_id = opennebula_virtual_machine.web.id
  }
}
