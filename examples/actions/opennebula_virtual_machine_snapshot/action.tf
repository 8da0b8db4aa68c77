resource "opennebula_virtual_machine" "web" {
  name   = "web"
  cpu    = 0.1
  memory = 128
}

action "opennebula_virtual_machine_snapshot" "web" {
  config {
    virtual_machine_id = opennebula_virtual_machine.web.id
    name               = "before-release"
  }
}

# Takes a snapshot before the first release, and before each new one.
resource "terraform_data" "release" {
  input = "1.4.0"

  lifecycle {
    action_trigger {
      events  = [before_create, before_update]
      actions = [action.opennebula_virtual_machine_snapshot.web]
    }
  }
}
