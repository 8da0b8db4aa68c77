# The user's ID for all its quotas, or "123:vm" for one kind: datastore, network, image or vm.
import {
  to = opennebula_user_quotas.example
  id = "123"
}
