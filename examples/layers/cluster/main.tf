variable "region" {
  type = string
}

variable "network" {
  type = string
}

variable "subnets" {
  type = map(list(string))
}

resource "terraform_data" "cluster" {
  input = { region = var.region, network = var.network }
}

resource "terraform_data" "node_pool" {
  count = length(var.subnets[var.region])
  input = { cluster = terraform_data.cluster.id, subnet = var.subnets[var.region][count.index] }
}

# Like a real endpoint, it is unknown until the cluster exists.
output "endpoint" {
  value = "${substr(terraform_data.cluster.id, 0, 8)}.${var.region}.example.com"
}

output "port" {
  value = 6443
}
