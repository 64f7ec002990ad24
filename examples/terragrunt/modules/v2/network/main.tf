variable "environment" {
  type = string
}

variable "cidr" {
  type = string
}

resource "terraform_data" "network" {
  input = { name = var.environment, cidr = var.cidr }
}

resource "terraform_data" "subnet" {
  count = 2
  input = cidrsubnet(var.cidr, 8, count.index)
}

output "network_id" {
  value = terraform_data.network.id
}

output "subnets" {
  value = terraform_data.subnet[*].input
}
