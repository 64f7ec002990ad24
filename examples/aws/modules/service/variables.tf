variable "name" {
  description = "The function's directory under functions/."
  type        = string
}

variable "environment" {
  type = string
}

variable "memory_size" {
  description = "In MB."
  type        = number
  default     = 128
}

variable "log_retention_days" {
  type    = number
  default = 14
}
