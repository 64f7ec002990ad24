import { expect, test } from "vitest";
import { mayHaveTokens, OVERTIME_MS } from "../../../src/domain/runs/identity.ts";
import { checkIdentities } from "../../../src/server/doctor/identities.ts";
import { grantFor } from "../../../src/server/identity/grant.ts";
import { issuerAt } from "../../../src/server/identity/issuer.ts";
import { freePort } from "../../support/installation.mjs";
import { identitiesOf, readIdentities, ROLES } from "./identities.ts";

const GUID = "11111111-2222-3333-4444-555555555555";
const HOUR = 3_600_000;

function task(kind, { path = "live/prod", pools = {}, preview = false, ...settings }: any = {}): any {
  const all = { identity: "prod", env: {}, planEnv: {}, applyEnv: {}, timeoutMs: HOUR, ...settings };
  const rules = { pools: { plan: "default", apply: "default", ...pools } };
  return { kind, preview, stack: { path, target: null, settings: all, rules } };
}

test.each([
  [{}, "`identities.prod` gives a run nothing."],
  [{ aws: { plan_role: ROLES.plan_role } }, "`identities.prod.aws.apply_role` is missing."],
  [{ aws: { ...ROLES, plan_role: "plan" } }, "`identities.prod.aws.plan_role` is not valid."],
  [{ aws: { ...ROLES, planRole: "x" } }, "`identities.prod.aws.planRole` is not a known key."],
  [{ aws: ROLES, machine: "irsa" }, "`identities.prod.machine` stands beside `aws`."],
  [{ machine: true }, "`identities.prod.machine` is not valid."],
  [{ audience: "it's" }, "`identities.prod.audience` is not valid."],
  [{ audience: "a", token_ttl: "2h" }, "`identities.prod.token_ttl` is not valid."],
  [{ audience: "a", repos: undefined }, "`identities.prod.repos` is missing."],
  [{ gcp: { provider: "projects/shop/locations/global" } }, "`identities.prod.gcp.provider` is not valid."],
  [{ azure: { tenant_id: GUID, plan_client_id: GUID } }, "`identities.prod.azure.apply_client_id` is missing."],
  [
    { vault: { address: "https://u:p@vault", plan_role: "a", apply_role: "b" } },
    "`identities.prod.vault.address` is not valid.",
  ],
])("the operator's %j is refused", async (keys, summary) => {
  expect(await readIdentities({ prod: keys })).toMatchObject({ ok: false, problems: [{ summary }] });
});

test.each([
  ["a granted stack", {}, task("plan"), "prod"],
  [
    "another repository",
    { repos: ["acme/other"] },
    task("plan"),
    /^No identity named `prod` is granted to `live\/prod`/,
  ],
  ["another stack", {}, task("read", { path: "dev" }), /^No identity named `prod`/],
  ["an unknown name", {}, task("plan", { identity: "constructor" }), /^No identity named `constructor`/],
  ["another pool", { pools: "own" }, task("inspect"), /is for the pool `own`, and the stack's plan runs in `default`/],
  [
    "a plan whose apply has another pool",
    { pools: { plan: "default", apply: "own" } },
    task("plan"),
    /stack's apply runs/,
  ],
  [
    "a preview, which has no apply",
    { pools: { plan: "default", apply: "own" } },
    task("plan", { preview: true }),
    "prod",
  ],
  [
    "a machine in a pool of planlock.yml's choice",
    { aws: undefined, machine: "irsa" },
    task("apply", { pools: { apply: "admin" } }),
    /is for the pool `default`/,
  ],
  ["static keys", {}, task("plan", { applyEnv: { AWS_ACCESS_KEY_ID: "id" } }), /apply is given `AWS_ACCESS_KEY_ID`/],
  [
    "static keys in a phase without it",
    { phases: ["plan"] },
    task("plan", { applyEnv: { AWS_ACCESS_KEY_ID: "id" } }),
    "prod",
  ],
  ["another cloud's keys", {}, task("plan", { env: { VAULT_TOKEN: "token" } }), "prod"],
])("the grant for %s", async (_, keys, asked, expected) => {
  const identities = await identitiesOf({ prod: { stacks: ["live/**"], aws: ROLES, ...keys } });
  const grant = grantFor(identities, { owner: "Acme", name: "Infra" }, asked);
  expect("summary" in grant ? grant.summary : grant.name).toMatch(typeof expected === "string" ? /^prod$/ : expected);
});

test.each([
  ["a pattern that AWS reads more widely", { stacks: ["live/*"] }, "live/prod/db", true],
  ["a pool of its own", { stacks: ["live/**"], pools: "own" }, "live/prod", true],
  ["a pool, and an audience of its own", { pools: "own", aws: { ...ROLES, audience: "own" } }, "live/prod", false],
  ["other stacks", { stacks: ["live/*"], pools: "own" }, "dev/db", false],
  ["a grant for this stack too", { stacks: ["live/**"] }, "live/prod", false],
])("a token is refused if it would pass for an identity with %s", async (_, keys, path, isRefused) => {
  const dev = { plan_role: `${ROLES.plan_role}-dev`, apply_role: `${ROLES.apply_role}-dev` };
  const identities = await identitiesOf({ dev: { aws: dev }, prod: { aws: ROLES, ...keys } });
  const grant = grantFor(identities, { owner: "acme", name: "infra" }, task("plan", { identity: "dev", path }));
  expect(grant).toMatchObject(isRefused ? { summary: expect.stringContaining("would also pass") } : { name: "dev" });
});

const started = { task: task("apply"), phase: "started", startedAt: 0 };
test.each([
  ["a queued plan", { task: task("plan"), phase: "queued" }, 0, [false, false]],
  ["a discovery", { task: { kind: "discover" } }, 0, [false, false]],
  ["a plan", { task: task("plan") }, 0, [true, false]],
  ["a cancelled plan", { task: task("plan"), cancelled: true }, 0, [false, false]],
  ["an apply that is being prepared", { task: task("apply") }, 0, [true, false]],
  ["an apply that has started", started, 1000, [true, true]],
  ["one that was told too late", started, 61_000, [true, false]],
  ["one that is cancelled before its first token", { ...started, cancelled: true }, 0, [false, false]],
  [
    "one that is cancelled later, and has a state to save",
    { ...started, cancelled: true, identityIssued: true },
    HOUR,
    [false, true],
  ],
  ["one that was given up", { ...started, phase: "lost", identityIssued: true }, 0, [false, false]],
  ["one far past its timeout", { ...started, identityIssued: true }, HOUR + OVERTIME_MS + 1, [false, false]],
])("which phases' tokens %s may have", (_, run, now, expected) => {
  const whole: any = { phase: "claimed", claimedAt: 0, cancelled: false, ...run };
  expect([mayHaveTokens(whole, "plan", now), mayHaveTokens(whole, "apply", now)]).toEqual(expected);
});

test.each([
  ["https://Planlock.example.com:443/", "https://planlock.example.com"],
  ["https://example.com/planlock//", "https://example.com/planlock"],
  ["planlock.example.com", undefined],
  ["https://user:password@example.com", undefined],
  ["https://example.com/?a=b", undefined],
])("the issuer at %s", (url, issuer) => {
  expect((issuerAt(url) as any).value).toBe(issuer);
});

test("the doctor says what stands in the way, and spells repositories as GitHub does", async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const identities = await identitiesOf({
    prod: { stacks: ["live/**"], aws: ROLES },
    apart: { stacks: ["apart/**"], aws: { ...ROLES, audience: "apart" } },
    dev: { repos: ["acme/*"], aws: { ...ROLES, apply_role: ROLES.plan_role } },
    pod: { machine: "irsa" },
  });
  const setup: any = { role: "server", settings: { url }, operator: { identities } };
  const findings = await checkIdentities(setup, ["Acme/Infra"]);
  expect(findings.filter(({ status }) => status !== "passed").map(({ summary }) => summary)).toEqual(
    [
      /^No token can be verified, because .*openid-configuration does not answer/,
      /^The clouds of `prod`.* cannot trust http:/,
      /^A token of `dev` may pass for one of `prod`/,
      /^`dev` gives plans the role of its applies/,
      /^`pod` gives plans the role of its applies/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  const pasted = findings.map((finding: any) => finding.paste).join("\n");
  expect(pasted).toContain('"repo:Acme/Infra:stack:live/*:phase:plan"');
  expect(pasted).toContain('"repo:Acme/*:stack:*:phase:apply"');
});
