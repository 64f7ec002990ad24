import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { admission, DEFAULT_LIMITS } from "../../src/config/operator/allowlist.ts";
import { readOperatorFile, readOperatorSettings } from "../../src/config/operator/operator.ts";
import { scratch } from "../worker/support/bench.ts";

async function read(text: string) {
  const file = join(await scratch(), "operator.yml");
  await writeFile(file, text);
  return readOperatorSettings(file);
}

it("needs no file, and takes an empty one", async () => {
  const defaults = {
    ok: true,
    value: {
      repos: null,
      secrets: new Map(),
      sandbox: "auto",
      network: { kind: "limited", deny: [], allow: [] },
      limits: { memory: 4 * 2 ** 30, disk: 20 * 2 ** 30, processes: 1024 },
      pluginCacheDir: null,
      providerMirror: null,
      storage: { kind: "database" },
      retention: { auditMs: 400 * 86_400_000, evidenceMs: 400 * 86_400_000, logsMs: 30 * 86_400_000 },
      binaries: [],
      ssh: [],
      binaryMirrors: {},
      binaryKeys: {},
      identities: new Map(),
      discovery: { timeoutMs: 120_000, memoryBytes: 2 ** 30 },
      engines: { allow: [], patienceMs: 60_000 },
      packageHosts: [],
      probeHosts: [],
    },
  };
  expect(await readOperatorSettings(undefined)).toEqual(defaults);
  expect(await read("# Nothing yet.\n")).toEqual(defaults);
});

it("reads a mirror and binaries", async () => {
  expect(await read("\uFEFFprovider_mirror: https://mirror.example.com/p\r\nbinaries: [/opt/tofu]\r\n")).toMatchObject({
    ok: true,
    value: { providerMirror: { kind: "network", url: "https://mirror.example.com/p/" }, binaries: ["/opt/tofu"] },
  });
});

it("reads the hosts of packages in any letter case", async () => {
  const settings = await read('package_hosts: [GitHub.com, "*.example.com:8443", "[::1]:80"]');
  expect(settings).toMatchObject({ value: { packageHosts: ["github.com", "*.example.com:8443", "[::1]:80"] } });
});

it.each([
  ["provider_mirror: http://mirror.example.com/", "`https://` address"],
  ["provider_mirror: mirror", "absolute path"],
  ["provider_mirror: /nonexistent/mirror", "not a directory"],
  ["binaries: [tofu-1.11]", "absolute path"],
  ["package_hosts: [https://example.com/modules]", "no scheme or path"],
  ['package_hosts: ["*"]', "Give a host"],
  ["binarys: []", "Did you mean `binaries`?"],
  ["engines: {allow: [engine]}", "github.com/OWNER/REPO"],
  ["engines: {alow: []}", "Did you mean `allow`?"],
  ["binary_mirrors: {tofu: 'http://mirror.example.com/'}", "`https://` address"],
  ["sandbox:", "`bubblewrap`"],
  ["sandbox: off", "`bubblewrap`"],
  ["plugin_cache_dir: cache", "absolute path"],
  ...["6m", "1y", "90", "forever", "{logs: 0d}", "{audit: 3651d}"].map((value) => [`retention: ${value}`, "in days"]),
  ["retention: {audit: 30d, evidence: 90d}", "no longer than `audit`"],
  ["retention: {log: 30d}", "Did you mean `logs`?"],
  ["storage: gs://bucket", "s3://BUCKET/PREFIX"],
  ["storage: s3://bucket/../a", "s3://BUCKET/PREFIX"],
  ["repos: [{match: infra}]", "OWNER/REPO"],
  ["repos: [{match: []}]", "at least one"],
  ["repos: [{min_approvals: 1}]", "`repos[0].match` is missing"],
  ["repos: [{match: a/b, max_destroy_ceiling: -1}]", "whole number"],
  ["repos: [{match: a/b, min_aprovals: 1}]", "Did you mean `min_approvals`?"],
  ["repos: [{match: a/b, modules: [a/*]}]", "without wildcards"],
  ...["max_destroy", "approvals", "pool", "ignore", "engine"].map((key) => [
    `repos: [{match: a/b, pr_may_set: ${key}}]`,
    "Choose from",
  ]),
  ["secrets: {a: {ref: 'env:A'}}", "`secrets.a.repos` is missing"],
  ["secrets: {a: {ref: 'env:A', repos: a/b, phases: [destroy]}}", "`plan`, `apply` or both"],
  ["secrets: {a: {ref: 'env:A', repos: a/b, stack: x}}", "Did you mean `stacks`?"],
  ["secrets: {a/b: {ref: 'env:A', repos: a/b}}", "Use letters"],
  ["secrets: {a: {ref: 'env:PLANLOCK_KEY', repos: a/b}}", "Planlock's own secrets"],
  ...["canary", "env:", "file:canary", "vault:canary"].map((ref) => [
    `secrets: {a: {ref: '${ref}', repos: a/b}}`,
    "vault:PATH#FIELD",
  ]),
])("refuses %s", async (text, message) => {
  const result = await read(text);
  expect(result.ok).toBe(false);
  expect(JSON.stringify(result)).toContain(message);
  expect(JSON.stringify(result)).not.toContain("canary");
});

it.each(["database", "redis"])("takes `storage: %s` for the database", async (word) => {
  expect(await read(`storage: ${word}`)).toMatchObject({ value: { storage: { kind: "database" } } });
});

it("reads secrets, the sandbox, the cache and the storage", async () => {
  const text = `
secrets:
  aws: {ref: "vault:secret/data/aws#id", repos: Acme/Infra, stacks: ["./live/**"], phases: plan}
  db: {ref: "env:DB", repos: ["acme/*"]}
  key: {ref: "file:/run/key", repos: ["*/*"]}
sandbox: user
plugin_cache_dir: /var/cache/providers
storage: s3://bucket/a/b/
`;
  const everywhere = { stacks: ["**"], phases: ["plan", "apply"] };
  const secrets = {
    aws: {
      ref: { kind: "vault", path: "secret/data/aws", field: "id" },
      repos: ["Acme/Infra"],
      stacks: ["live/**"],
      phases: ["plan"],
    },
    db: { ref: { kind: "env", name: "DB" }, repos: ["acme/*"], ...everywhere },
    key: { ref: { kind: "file", path: "/run/key" }, repos: ["*/*"], ...everywhere },
  };
  expect(await read(text)).toMatchObject({
    value: {
      secrets: new Map(Object.entries(secrets)),
      sandbox: "user",
      pluginCacheDir: "/var/cache/providers",
      storage: { kind: "s3", bucket: "bucket", prefix: "a/b" },
    },
  });
});

it("does not look for a worker's mirror on a server", async () => {
  const file = join(await scratch(), "operator.yml");
  await writeFile(file, "provider_mirror: /nonexistent/mirror");
  expect((await readOperatorFile(file)).ok).toBe(true);
});

const ALLOWLIST = `
repos:
  - {match: "acme/*", max_destroy_ceiling: 50, min_approvals: 1, modules: [Acme/Modules]}
  - {match: [acme/prod, Other/One], max_destroy_ceiling: 0, pr_may_set: []}
`;
const granted = (limits: object, modules: string[] = []) => ({ limits: { ...DEFAULT_LIMITS, ...limits }, modules });

it.each([
  ["any/thing", "", granted({})],
  ["acme/infra", "repos: []", undefined],
  ["acme/infra", "repos:", undefined],
  ["ACME/.github", ALLOWLIST, granted({ maxDestroyCeiling: 50, minApprovals: 1 }, ["Acme/Modules"])],
  ["acme/prod", ALLOWLIST, granted({ maxDestroyCeiling: 0, minApprovals: 1, prMaySet: [] }, ["Acme/Modules"])],
  ["other/one", ALLOWLIST, granted({ maxDestroyCeiling: 0, prMaySet: [] })],
  ["acme-2/infra", ALLOWLIST, undefined],
  ["other/one-2", ALLOWLIST, undefined],
])("decides on the admission of %s (%#)", async (repository, text, expected) => {
  const [owner = "", name = ""] = repository.split("/");
  const settings = await read(text);
  expect(settings.ok ? admission(settings.value, { owner, name }) : settings).toEqual(expected);
});

it("names the variable when the file cannot be read", async () => {
  expect(JSON.stringify(await readOperatorSettings("/nonexistent/operator.yml"))).toContain("PLANLOCK_CONFIG");
});

it("refuses as a secret every credential that Planlock itself is set up with", async () => {
  const sources = ["environment", "server-settings", "private-key"].map((name) => `src/config/environment/${name}.ts`);
  const text = [".env.example", ...sources].map((file) => readFileSync(file, "utf8")).join("\n");
  const names = new Set(text.match(/\b[A-Z_]+_(KEY|SECRET|TOKEN|PASSWORD)\b/g));
  expect([...names]).toEqual(expect.arrayContaining(["GITHUB_CLIENT_SECRET", "PLANLOCK_METRICS_TOKEN"]));
  for (const name of names) {
    const result = await read(`secrets: {a: {ref: 'env:${name}', repos: a/b}}`);
    expect(JSON.stringify(result), name).toContain("Planlock's own secrets");
  }
});
