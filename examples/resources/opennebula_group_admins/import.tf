# The group's ID.
import {
  to = opennebula_group_admins.example
  id = "123"
}
