import { z } from "zod";
import { isOwnCheck } from "../approval/branch-rules.ts";
import { grantFault } from "../glob/glob.ts";
import { CHANGE_SETTINGS } from "../plans/change-rules.ts";
import { fewerPeople, higherIsStricter, lowerIsStricter, setting } from "./setting.ts";
import { checkGlob, count, duration, list, people, text } from "./values.ts";

/**
 * The keys of planlock.yml that rules read, as `stack.rules.NAME`. They come from the default branch alone.
 * An entry here is all that a new one needs: the parser, the reference and the editors' schema are made from it.
 */
export const RULE_SETTINGS = {
  ...CHANGE_SETTINGS,
  approvals: setting(z.int().default(1), {
    key: "approvals",
    written: count(0, 100),
    byDefault: "`1`",
    meaning: "How many approving reviews an apply needs.",
    forNewTarget: higherIsStricter,
  }),
  /** Lower-case logins and `org/team` names. Empty means anyone with write access. */
  approvers: setting(z.array(z.string()).default([]), {
    key: "approvers",
    written: people,
    byDefault: "anyone with write access",
    meaning: "Logins and `org/team` names whose reviews count.",
    forNewTarget: fewerPeople,
  }),
  appliers: setting(z.array(z.string()).default([]), {
    key: "appliers",
    written: people,
    byDefault: "anyone with write access",
    meaning: "Logins and `org/team` names who may comment `/apply`.",
    forNewTarget: fewerPeople,
  }),
  /** Absent means those that the base branch requires. */
  requireChecks: setting(z.array(z.string()).optional(), {
    key: "require_checks",
    written: list(
      text.refine((name) => !isOwnCheck(name), "Leave out Planlock's own checks: they report on the apply."),
      100,
    )
      .transform((names) => [...new Set(names)])
      .nullable(),
    byDefault: "those that the base branch requires",
    meaning: "[Checks](commands.md#required-checks) that must pass before an apply; `[]` for none.",
    forNewTarget: (own) => own,
  }),
  /** Branch names or globs. Null means the default branch. */
  applyBranches: setting(z.array(z.string()).nullable().default(null), {
    key: "apply_branches",
    written: list(text.superRefine(checkGlob(grantFault))),
    byDefault: "the default branch",
    meaning: "Base branches, or globs, whose pull requests may apply.",
    forNewTarget(own, peers) {
      const allowed = new Set(peers.flatMap((branches): (string | null)[] => branches ?? [null]));
      return (own ?? [null]).every((branch) => allowed.has(branch)) ? own : (peers[0] ?? null);
    },
  }),
  planTtlMs: setting(z.int().default(24 * 3_600_000), {
    key: "plan_ttl",
    written: duration("30d"),
    byDefault: "`24h`",
    meaning: "How long a plan stays valid, up to `30d`.",
    forNewTarget: lowerIsStricter,
  }),
};

const RuleSettings = z.object(RULE_SETTINGS);
export type RuleSettings = z.infer<typeof RuleSettings>;

function fromEach(
  valueOf: (name: string, declared: (typeof RULE_SETTINGS)[keyof RuleSettings]) => unknown,
): RuleSettings {
  const values = Object.entries(RULE_SETTINGS).map(([name, declared]) => [name, valueOf(name, declared)]);
  return RuleSettings.parse(Object.fromEntries(values.filter(([, value]) => value !== undefined)));
}

/** `keys` are a stack's, from a parsed planlock.yml. */
export function ruleSettingsIn(keys: object): RuleSettings {
  return fromEach((_, declared) => declared.valueIn(keys));
}

/** Tightens each setting to the loosest value that any of `peers` has. */
export function noLooserThan(own: RuleSettings, peers: readonly RuleSettings[]): RuleSettings {
  if (peers.length === 0) return own;
  return fromEach((name, { tighten }) =>
    tighten(
      Reflect.get(own, name),
      peers.map((peer) => Reflect.get(peer, name)),
    ),
  );
}
