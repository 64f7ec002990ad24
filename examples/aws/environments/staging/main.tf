provider "aws" {
  default_tags {
    tags = { Environment = "staging" }
  }
}

module "orders" {
  source = "../../modules/service"

  name        = "orders"
  environment = "staging"
}

module "maintenance_page" {
  source = "git::https://github.com/acme/terraform-modules.git//maintenance-page?ref=v1.2.0"

  bucket = "acme-assets"
  prefix = "staging"
}

output "orders_function_arn" {
  value = module.orders.function_arn
}
