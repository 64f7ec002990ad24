import type { Config } from "../../config/repository/config.ts";
import type { StackKeys } from "../../config/repository/stack-keys.ts";
import type { Settings } from "../../domain/stacks/stack.ts";
import { code } from "../../domain/text/text.ts";
import type { Root } from "../roots/root.ts";
import type { RootIndex } from "../roots/root-index.ts";

/**
 * A pull request names a new stack's secrets, and picks the names and labels that fill a secret's placeholders. A grant
 * covers every stack and both phases by default, so it alone would let the pull request borrow any other stack's.
 */

function namesIn(...mappings: (Readonly<Record<string, string | null>> | undefined)[]): string[] {
  return Object.values(Object.assign({}, ...mappings)).filter((name) => typeof name === "string");
}

function planSecrets({ env, planEnv, secretVars }: Settings): string[] {
  return [...namesIn(env, planEnv), ...namesIn(secretVars)];
}

/** No secret's name has a space. */
function identityNamed(name: string | null | undefined): string[] {
  return name ? [`identity ${name}`] : [];
}

/** All that an apply can act with: its secrets and its identity. */
export function applyCredentials({ settings }: Root): string[] {
  return [
    ...namesIn(settings.env, settings.applyEnv),
    ...namesIn(settings.secretVars),
    ...identityNamed(settings.identity),
  ];
}

/** Those of `applyCredentials` that `keys` spell out. A name with a placeholder matches no secret's. */
export function writtenCredentials(keys: StackKeys): string[] {
  return [...namesIn(keys.env, keys.apply_env), ...namesIn(keys.secret_vars), ...identityNamed(keys.identity)];
}

/** The secrets that the default branch gives to applies, and to no plan. */
export function applyOnlySecrets({ raw }: Config, { roots }: RootIndex): Set<string> {
  const names = new Set([
    ...[raw, ...(raw.stacks ?? [])].flatMap((keys) => namesIn(keys.apply_env)),
    ...roots.flatMap(({ settings }) => namesIn(settings.env, settings.applyEnv)),
  ]);
  for (const { settings } of roots) for (const name of planSecrets(settings)) names.delete(name);
  return names;
}

/** Refuses a stack whose plan would get one of those, unless the default branch spells it out for that very plan. */
export function withoutApplyOnlySecrets(root: Root, applyOnly: ReadonlySet<string>, trusted: Config): Root {
  const { settings, tooling } = root;
  const wanted = planSecrets(settings).filter((name) => applyOnly.has(name));
  if (wanted.length === 0) return root;
  const given = trusted.keysFor(root.path, root.target?.name);
  const allowed = [...namesIn(given.env, given.plan_env), ...namesIn(given.secret_vars)];
  const refused = new Set(wanted.filter((name) => !allowed.includes(name)));
  const problems = [...refused].map((name) => ({
    summary: `The plan of ${code(root.id)} cannot have the secret ${code(name)}, which the default branch gives only to applies.`,
    remedy: "Name it under `apply_env`. If plans need it, merge an entry that says so before you add the stack.",
    file: trusted.file,
  }));
  // The secrets go too, since a stack that is only compared with another is run whatever its problems are.
  const kept = (mapping: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(mapping).filter(([, name]) => !refused.has(name)));
  const { env, planEnv, secretVars } = settings;
  return {
    ...root,
    settings: { ...settings, env: kept(env), planEnv: kept(planEnv), secretVars: kept(secretVars) },
    tooling: { ...tooling, problems: [...tooling.problems, ...problems] },
  };
}
