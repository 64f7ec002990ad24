import type { Settings } from "../../domain/stacks/stack.ts";
import { childrenOf, type Expression, UNREAD } from "../hcl/expression.ts";
import { entriesOf, select, strings } from "../hcl/values.ts";
import type { Module } from "../modules/module.ts";
import type { Scope } from "../modules/scope.ts";
import { type Options, type StateLocation, locationsOf } from "../states/locations.ts";
import { withEnvironment } from "../states/state.ts";

/** One `terraform_remote_state`, in one use of its module. */
export interface RemoteState {
  places: StateLocation[];
  /** Null when it cannot be told which are used. */
  outputs: string[] | null;
}

const PREFIX = "data.terraform_remote_state.";

export function remoteStatesIn(scope: Scope, stack: string, settings: Settings): RemoteState[] {
  return [...scope.module.resources].flatMap(([address, body]) => {
    if (!address.startsWith(PREFIX)) return [];
    const config = body.has("config") ? scope.attribute(body, "config") : [];
    const options: Options = (name) => name.split(".").reduce((values, step) => select(values, [step]), config);
    const names = [...new Set(entriesOf(config).map(([name]) => name))].toSorted();
    const workspaces = (body.has("workspace") ? scope.attribute(body, "workspace") : [null]).flatMap((value) =>
      value === null ? ["default"] : strings([value]),
    );
    const types = strings(scope.attribute(body, "backend"));
    const places = locationsOf(stack, types, withEnvironment(options, settings), names, workspaces);
    const indexed = body.has("count") || body.has("for_each");
    return { places, outputs: outputsUsed(scope.module, address.slice(PREFIX.length), indexed) };
  });
}

function outputsUsed(module: Module, name: string, indexed: boolean): string[] | null {
  const bodies = [module.locals, ...module.variables.values(), ...module.calls.values(), ...module.resources.values()];
  const pending = [...bodies.flatMap((body) => [...body.values()]), ...module.others];
  const used = new Set<string>();
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const { start, keys } = traversal(next);
    if (start === UNREAD) return null;
    const [type, label, ...rest] = keys.map((key) => (key.kind === "text" ? key.value : null));
    if (start.kind === "name" && start.name === "data" && type === "terraform_remote_state" && label === name) {
      const [attribute, output] = rest.slice(indexed ? 1 : 0);
      if (attribute !== "outputs" || typeof output !== "string") return null;
      used.add(output);
    }
    for (const part of [...keys, ...childrenOf(start)]) pending.push(part);
  }
  return [...used].toSorted();
}

/** `a.b[c]` as `a` and its keys. `lookup(a, "b", default)` is `a.b` too, and its default is given as a further key. */
function traversal(expression: Expression): { start: Expression; keys: Expression[] } {
  const keys: Expression[] = [];
  let start = expression;
  for (;;) {
    const [map, ...others] = start.kind === "call" && start.name === "lookup" ? start.args : [];
    if (start.kind === "step") {
      keys.unshift(start.key);
      start = start.target;
    } else if (map !== undefined && keys.length === 0) {
      keys.push(...others);
      start = map;
    } else {
      return { start, keys };
    }
  }
}
