import { z } from "zod";
import { given } from "../../config/environment/environment.ts";
import { matchesRepository } from "../../config/operator/allowlist.ts";
import { coversStack } from "../../config/operator/grants.ts";
import { CLOUDS, hasTokens, type Identity } from "../../config/operator/identities.ts";
import { splitTarget } from "../../config/repository/stack-ids.ts";
import { code, some } from "../../domain/text/text.ts";
import { DISCOVERY_PATH, issuerAt, issuerOf, JWKS_PATH } from "../identity/issuer.ts";
import { stackPatterns } from "../identity/subject-patterns.ts";
import { trustPolicies } from "../identity/trust-policies.ts";
import { failed, failures, passed, reasonOf, warning, type Finding } from "./finding.ts";
import type { LocalSetup } from "./settings.ts";

const TIMEOUT_MS = 10_000;
const Discovery = z.object({ issuer: z.string(), jwks_uri: z.string() });
const Jwks = z.object({ keys: z.array(z.object({ kid: z.string() })).min(1) });
const NOT_PUBLIC = /^(\[|[\d.]+$|[^.]+$)|\.(internal|local|localhost|svc|lan|corp|home\.arpa)$/;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

type Named = readonly [name: string, identity: Identity];

/** As a cloud asks: with no sign-in, and following no redirect. A text is why it failed. */
async function read<Document extends object>(url: string, schema: z.ZodType<Document>): Promise<Document | string> {
  try {
    const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
    const document = schema.safeParse(await response.json().catch(() => undefined)).data;
    return (response.ok && document) || `${url} answers ${response.status}, and not as Planlock does.`;
  } catch (error) {
    return `${url} does not answer: ${reasonOf(error instanceof Error ? (error.cause ?? error) : error)}`;
  }
}

async function checkPublished(issuer: string): Promise<Finding> {
  const [discovery, keys] = await Promise.all([
    read(issuer + DISCOVERY_PATH, Discovery),
    read(issuer + JWKS_PATH, Jwks),
  ]);
  const remedy = `Start a server, and let anyone reach ${code(DISCOVERY_PATH)} and ${code(JWKS_PATH)} without signing in.`;
  if (typeof discovery === "string") return failed(`No token can be verified, because ${discovery}`, remedy);
  if (typeof keys === "string") return failed(`No token can be verified, because ${keys}`, remedy);
  if (discovery.issuer === issuer) return passed(`The issuer ${issuer} publishes its keys, as seen from this machine.`);
  return failed(
    `The server at ${issuer} signs as ${code(discovery.issuer)}.`,
    "Give every server the same `PLANLOCK_URL`, and restart those that had another.",
  );
}

/** Vault and a team's own service may be on the server's network. The three clouds are not. */
function judgeAddress(issuer: string, all: readonly Named[]): Finding[] {
  const needing = all.filter(([, { aws, gcp, azure }]) => aws ?? gcp ?? azure);
  if (needing.length === 0) return [];
  const { protocol, hostname, port } = new URL(issuer);
  const start = `The clouds of ${some(needing.map(([name]) => name))} cannot trust ${issuer}`;
  const remedy =
    "Set the servers' `PLANLOCK_URL` to an `https://` name that the internet can reach, and run this again.";
  if (LOOPBACK.test(hostname))
    return [warning(`${start}, which is this machine's own address. Only an emulator, such as moto, can.`, remedy)];
  if (protocol !== "https:") return [failed(`${start}, since it is not \`https://\`.`, remedy)];
  if (NOT_PUBLIC.test(hostname)) return [failed(`${start}, since it has no public DNS name.`, remedy)];
  if (port === "" || !needing.some(([, { aws }]) => aws)) return [];
  return [warning(`AWS asks for an issuer without a port, and this one is ${issuer}.`, remedy)];
}

/** A subject has GitHub's letter case, and a policy compares it exactly. `known` holds names as GitHub spells them. */
function spelled(pattern: string, known: readonly string[]): string {
  const among = (names: readonly string[], wanted: string): string | undefined =>
    names.find((name) => name.toLowerCase() === wanted.toLowerCase());
  const [owner = "", name] = pattern.split("/");
  const owners = known.map((each) => each.replace(/\/.*/, ""));
  return among(known, pattern) ?? `${among(owners, owner) ?? owner}/${name}`;
}

function mayShareRepository({ repos: one }: Identity, { repos: other }: Identity): boolean {
  const covers = (globs: string[], named: string): boolean =>
    matchesRepository(globs, { owner: named.replace(/\/.*/, ""), name: named.replace(/.*\//, "") });
  return one.some((named) => covers(other, named)) || other.some((named) => covers(one, named));
}

/** By one stack that each of its patterns could mean. */
function reachesInto(other: Identity, { stacks }: Identity): boolean {
  const examples = stacks
    .filter((pattern) => !pattern.startsWith("!"))
    .map((pattern) => pattern.replace(/\{([^,{}]*),[^{}]*\}/g, "$1").replace(/\*+|\?/g, "x"));
  return examples.some((example) => {
    const parts = splitTarget(example);
    return coversStack(other, parts === null ? { path: example } : { ...parts, target: { name: parts.target } });
  });
}

/** AWS and Azure see only the subject and the audience, and neither names the identity or its pools. */
function judgeSharing([name, identity]: Named, all: readonly Named[]): Finding[] {
  return (["aws", "azure"] as const).flatMap((cloud) => {
    const audience = identity[cloud]?.audience;
    const isWider = cloud === "aws" && !stackPatterns(identity.stacks).isExact;
    const others = all.filter(([, other]) => {
      const isAlike = audience !== undefined && [other[cloud]?.audience, other.audience].includes(audience);
      if (other === identity || !isAlike || !mayShareRepository(identity, other)) return false;
      return isWider || reachesInto(other, identity);
    });
    if (others.length === 0) return [];
    return warning(
      `A token of ${some(others.map(([each]) => each))} may pass for one of ${code(name)}: it has the same audience, and may have a subject that its roles trust.`,
      `Give ${code(name)} its own ${code(`${cloud}.audience`)}, or keep their \`stacks\` apart, each ending in \`/**\`.`,
    );
  });
}

function judgeRoles([name, identity]: Named): Finding[] {
  const { machine, phases, pools } = identity;
  const isOneMachine = machine !== undefined && pools?.plan === pools?.apply;
  const shared = CLOUDS.filter(
    (cloud) => identity[cloud]?.roles.plan && identity[cloud].roles.plan === identity[cloud].roles.apply,
  );
  const where = phases.map((phase) => `the ${phase} in the pool ${code(pools?.[phase] ?? "")}`).join(" and ");
  return [
    ...(machine === undefined
      ? []
      : [passed(`${code(name)} lends the worker's own role (${code(machine)}) to ${where}.`)]),
    ...(new Set(phases).size === 2 && (isOneMachine || shared.length > 0)
      ? [
          warning(
            `${code(name)} gives plans the role of its applies, and a plan runs code that nobody has reviewed.`,
            isOneMachine
              ? "Set `pools: {plan: NAME, apply: NAME}`, each with its own role."
              : "Give plans a role that only reads.",
          ),
        ]
      : []),
  ];
}

/** A worker's `PLANLOCK_URL` is any way to a server, so the server is asked what it signs as. */
async function findIssuer({ role, settings, environment }: LocalSetup): Promise<ReturnType<typeof issuerAt>> {
  if (role === "server") return issuerOf(settings);
  const url = given(environment, "PLANLOCK_URL")?.replace(/\/+$/, "") ?? "";
  const discovery = await read(url + DISCOVERY_PATH, Discovery);
  return issuerAt(typeof discovery === "string" ? url : discovery.issuer);
}

export async function checkIdentities(setup: LocalSetup, repositories: readonly string[]): Promise<Finding[]> {
  const all = [...setup.operator.identities];
  const signed = all.filter(([, identity]) => hasTokens(identity));
  const judged = all.flatMap((each) => [...judgeRoles(each), ...judgeSharing(each, all)]);
  if (signed.length === 0) return judged;
  const found = await findIssuer(setup);
  if (!found.ok) return [...failures(found.problems), ...judged];
  const issuer = found.value;
  const policies = signed.flatMap(([name, identity]) =>
    trustPolicies({ issuer, name, identity, repos: identity.repos.map((each) => spelled(each, repositories)) }),
  );
  return [
    await checkPublished(issuer),
    ...judgeAddress(issuer, all),
    ...judged,
    ...policies.map((policy): Finding => ({ status: "passed", ...policy })),
  ];
}
