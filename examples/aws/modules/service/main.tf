locals {
  full_name = "${var.name}-${var.environment}"
}

data "archive_file" "code" {
  type             = "zip"
  source_dir       = "${path.module}/../../functions/${var.name}"
  output_path      = "${path.root}/.terraform/build/${var.name}.zip"
  output_file_mode = "0644"
}

data "aws_iam_policy_document" "assume_role" {
  statement {
    actions = ["sts:AssumeRole"]

    principals {
      type        = "Service"
      identifiers = ["lambda.amazonaws.com"]
    }
  }
}

data "aws_iam_policy_document" "logging" {
  statement {
    actions   = ["logs:CreateLogStream", "logs:PutLogEvents"]
    resources = ["${aws_cloudwatch_log_group.this.arn}:*"]
  }
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${local.full_name}"
  retention_in_days = var.log_retention_days
}

resource "aws_iam_role" "this" {
  name               = local.full_name
  assume_role_policy = data.aws_iam_policy_document.assume_role.json
}

resource "aws_iam_role_policy" "logging" {
  name   = "logging"
  role   = aws_iam_role.this.id
  policy = data.aws_iam_policy_document.logging.json
}

resource "aws_lambda_function" "this" {
  function_name    = local.full_name
  role             = aws_iam_role.this.arn
  runtime          = "nodejs22.x"
  handler          = "index.handler"
  memory_size      = var.memory_size
  filename         = data.archive_file.code.output_path
  source_code_hash = data.archive_file.code.output_base64sha256

  environment {
    variables = { ENVIRONMENT = var.environment }
  }

  lifecycle {
    postcondition {
      condition     = self.code_sha256 == data.archive_file.code.output_base64sha256
      error_message = "The deployed code is not the zip that was built from this commit."
    }
  }
}
