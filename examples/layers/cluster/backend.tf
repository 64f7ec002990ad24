# Each target has a state of its own, so planlock.yml fills this in.
terraform {
  backend "local" {}
}
