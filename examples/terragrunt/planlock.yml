# Planlock finds the units and their dependencies by itself. This file only chooses a binary.
version: 1
stacks:
  - path: "live/prod/**"
    binary: terraform
