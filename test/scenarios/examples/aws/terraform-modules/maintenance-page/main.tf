variable "bucket" {
  type = string
}

variable "prefix" {
  type = string
}

# The state records `source`, so a plan that downloads this module to another directory finds a change.
resource "aws_s3_object" "page" {
  bucket       = var.bucket
  key          = "${var.prefix}/maintenance.html"
  content_type = "text/html"
  source       = "${path.module}/maintenance.html"
  source_hash  = filemd5("${path.module}/maintenance.html")
}
