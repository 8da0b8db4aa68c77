variable "tenant" {
  description = "The name of a member of the group users."
  type        = string
}

ephemeral "opennebula_login_token" "tenant" {
  username = var.tenant
  group_id = 1
}

# An administrator acts as the tenant, without knowing their password.
provider "opennebula" {
  alias    = "tenant"
  username = ephemeral.opennebula_login_token.tenant.username
  password = ephemeral.opennebula_login_token.tenant.token
}

resource "opennebula_template" "theirs" {
  provider = opennebula.tenant
  name     = "theirs"
}
