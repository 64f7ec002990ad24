variable "environment" {
  type = string
}

variable "network_id" {
  type = string
}

variable "subnets" {
  type = list(string)
}

resource "terraform_data" "server" {
  count = length(var.subnets)
  input = {
    image       = "shop:1.0"
    environment = var.environment
    network     = var.network_id
    subnet      = var.subnets[count.index]
  }
}
