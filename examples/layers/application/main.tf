variable "deployer" {
  type = object({ name = string, scopes = list(string), admin = bool })
}

variable "primary" {
  type = string
}

variable "standby" {
  type = string
}

variable "port" {
  type = number
}

resource "terraform_data" "release" {
  for_each = { primary = var.primary, standby = var.standby }
  input    = { image = "shop:1.0", cluster = each.value, port = var.port, deployer = var.deployer }
}
