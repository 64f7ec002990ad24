import type { Settings } from "../../domain/stacks/stack.ts";

/**
 * Whether the state's last writer may replace the binary without anyone being asked. Files that name OpenTofu beside
 * a state of Terraform's show a migration, which only `binary` may complete. `.terraform-version` is always obeyed.
 */
export function yieldsToState({ binary, binaryFrom }: Settings): boolean {
  if (binaryFrom === undefined || binaryFrom.source === "state") return false;
  return binary === "tofu" ? binaryFrom.source === "default" : binaryFrom.source !== "version-file";
}
