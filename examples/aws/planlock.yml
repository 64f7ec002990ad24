binary: terraform

env_values:
  AWS_REGION: eu-west-1

# These are names of the operator's secrets.
env:
  AWS_ACCESS_KEY_ID: aws-access-key-id
  AWS_SECRET_ACCESS_KEY: aws-secret-access-key

stacks:
  - path: environments/staging
    max_destroy: 5
  - path: environments/production
    depends_on: [environments/staging]
