import { type Expression, literal, members } from "../../hcl/expression.ts";

/** How many labels each type of block has. */
const LABELS = new Map([
  ...["locals", "terraform", "remote_state", "dependencies", "engine", "include"].map((type) => [type, 0] as const),
  ...["dependency", "generate", "extra_arguments", "before_hook", "after_hook", "error_hook"].map(
    (type) => [type, 1] as const,
  ),
]);

/** The JSON form may wrap a block, and each of its labels, in a list. This gives what the native form would. */
export function withBlocks(body: Expression, labels = 0): Expression & { kind: "object" } {
  const entries = members(body).flatMap(([name, value]): [Expression, Expression][] => {
    const labelled = name === "include" && !members(value).some(([key]) => key === "path");
    const inner = labels > 0 ? labels - 1 : labelled ? 1 : LABELS.get(name);
    if (inner === undefined || (value.kind !== "object" && value.kind !== "list")) return [[literal(name), value]];
    const blocks = value.kind === "list" ? value.items : [value];
    const bodies = name === "locals" ? blocks : blocks.map((block) => withBlocks(block, inner));
    return bodies.map((block) => [literal(name), { ...block, line: 1 }]);
  });
  return { kind: "object", entries };
}
