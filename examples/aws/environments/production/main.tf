provider "aws" {
  default_tags {
    tags = { Environment = "production" }
  }
}

module "orders" {
  source = "../../modules/service"

  name        = "orders"
  environment = "production"

  memory_size        = 512
  log_retention_days = 365
}

module "maintenance_page" {
  source = "git::https://github.com/acme/terraform-modules.git//maintenance-page?ref=v1.2.0"

  bucket = "acme-assets"
  prefix = "production"
}

output "orders_function_arn" {
  value = module.orders.function_arn
}
