import { choiceOf, engine as engineKeys } from "../../config/repository/engine-fields.ts";
import { tidySource } from "../../config/repository/engine-source.ts";
import type { Json } from "../../config/repository/placeholders.ts";
import { isLocalSource } from "../../domain/stacks/engine.ts";
import { code } from "../../domain/text/text.ts";
import { type Expression, members } from "../hcl/expression.ts";
import { at, definite, exactly, isCollection, isNumber, isKnown, ROOT, type Values } from "../hcl/values.ts";
import type { Config } from "./evaluation/config.ts";
import type { EngineBlock } from "./unit.ts";

function written({ body, file, includes, autoinclude }: Config): { block: Expression; file: string } | undefined {
  const laidOver = autoinclude === null ? undefined : written(autoinclude);
  if (laidOver !== undefined) return laidOver;
  const [, block] = members(body).find(([type]) => type === "engine") ?? [];
  if (block !== undefined) return { block, file };
  return includes
    .flatMap(({ strategy, configs }) => (strategy === "no_merge" ? [] : configs))
    .map(written)
    .findLast(Boolean);
}

function dataOf(values: Values): Json | undefined {
  const [value = null] = values;
  if (!isKnown(values)) return undefined;
  if (typeof value === "string") return value.includes(ROOT) ? undefined : value;
  if (!isCollection(value)) return isNumber(value) ? Number(value) : typeof value === "boolean" ? value : null;
  const entries: [string, Json][] = [];
  for (const [key, item] of value.entries) {
    const data = dataOf(item);
    if (data === undefined) return undefined;
    entries.push([key, data]);
  }
  return value.shape === "map" ? Object.fromEntries(entries) : entries.map(([, data]) => data);
}

/** Terragrunt starts a relative `source` in the unit's directory. */
export function engineBlockOf(unit: string, config: Config | undefined): EngineBlock | null {
  const found = config && written(config);
  if (config === undefined || found === undefined) return null;
  const values = at(config.value, "engine");
  const place = { file: found.file, line: found.block.kind === "object" ? found.block.line : undefined };
  const keys: Record<string, Json> = {};
  for (const [key, value] of definite(values)?.entries ?? [["source", []] as const]) {
    const path = key === "source" ? exactly(value)?.replace(new RegExp(`^${ROOT}/`), "./") : undefined;
    const from = exactly(value)?.startsWith(ROOT) ? "." : unit;
    const data = path !== undefined && isLocalSource(path) ? (tidySource(path, from) ?? "") : dataOf(value);
    if (data === undefined) return { ...place, fault: `its ${code(key)} cannot be known without running Terragrunt` };
    if (data !== null) keys[key] = data;
  }
  const parsed = engineKeys.safeParse(keys);
  if (parsed.success) return { ...place, choice: choiceOf(parsed.data) };
  const [key] = parsed.error.issues[0]?.path ?? [];
  const faults: Record<string, string> = {
    source: "its `source` is neither a GitHub repository nor a path in this one or on the worker",
    version: "its `version` is no release's tag, or stands beside a local `source`",
    type: "its `type` is neither `rpc` nor `shared`",
  };
  return { ...place, fault: faults[String(key)] ?? "it has a key or a value that Planlock does not take" };
}
