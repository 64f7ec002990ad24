locals {
  subnets = {
    eu-1 = ["10.1.0.0/24", "10.1.1.0/24"]
    us-1 = ["10.2.0.0/24"]
  }
}

resource "terraform_data" "network" {
  input = "main"
}

resource "terraform_data" "subnet" {
  for_each = toset(flatten(values(local.subnets)))
  input    = { network = terraform_data.network.id, cidr = each.key }
}

output "name" {
  value = terraform_data.network.input
}

output "subnets" {
  value = local.subnets
}
