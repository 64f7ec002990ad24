export const STACK_FILE = "terragrunt.stack.hcl";
export const VALUES_FILE = "terragrunt.values.hcl";
/** Terragrunt 1.1 merges it into the unit beside it, and `terragrunt find` may not list it. */
export const AUTOINCLUDE_FILE = "terragrunt.autoinclude.hcl";
