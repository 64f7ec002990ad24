import type { Settings } from "../../domain/stacks/stack.ts";

/**
 * Whether the binary that last wrote the state may replace the inferred one. Files that name OpenTofu beside a state of
 * Terraform's mean a migration, which only the `binary` key may complete. `.terraform-version` always wins.
 */
export function yieldsToState({ binary, binaryFrom }: Settings): boolean {
  if (binaryFrom === undefined || binaryFrom.source === "state") return false;
  return binary === "tofu" ? binaryFrom.source === "default" : binaryFrom.source !== "version-file";
}
