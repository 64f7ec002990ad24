variable "vpc_id" {
  type = string
}

variable "cidr_block" {
  type = string
}

resource "aws_security_group" "internal_https" {
  name        = "internal-https"
  description = "HTTPS from inside the VPC"
  vpc_id      = var.vpc_id

  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = [var.cidr_block]
  }
}
