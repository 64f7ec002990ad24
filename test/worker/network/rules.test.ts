import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { network } from "../../../src/config/operator/network.ts";
import { readOperatorFile } from "../../../src/config/operator/operator.ts";
import { checkNetworkLimit } from "../../../src/server/doctor/machines.ts";
import { whichSystem } from "../../../src/toolchain/which.ts";
import { NetworkLimit } from "../../../worker/network/limit/network-limit.ts";
import { isDenied, networkRules } from "../../../worker/network/limit/rules.ts";
import { networkLimitOf, protectDatabase } from "../../../worker/network/limit/services.ts";
import { limitTable } from "../../../worker/sandbox/namespace-tables.ts";
import { scratch } from "../../toolchain/scratch.ts";

/* These tests read rules. They send no packet. */

const machine = { ranges: ["10.0.0.5/32", "2001:db8::5/128"], resolvers: ["169.254.169.254", "10.0.0.2"] };
const rulesOf = (lists = {}, more = {}) =>
  networkRules(network.parse(lists), { machine, services: [], relays: [], granted: [], ...more });

async function operatorWith(text: string) {
  const file = join(await scratch(), "operator.yml");
  await writeFile(file, text);
  return readOperatorFile(file);
}

test.each([
  ["10.1.2.3", "10.1.2.3/32", null],
  ["10.0.0.0/8", "10.0.0.0/8", null],
  ["10.0.0.0/8:6379", "10.0.0.0/8", 6379],
  ["localhost:8200", "127.0.0.1/32", 8200],
  ["FD00:0::1", "fd00::1/128", null],
  ["[fd00::/8]:443", "fd00::/8", 443],
  ["[::ffff:10.1.2.3]:1", "10.1.2.3/32", 1],
])("%s is the range %s, at port %s", (entry, range, port) => {
  expect(network.parse({ deny: entry })).toEqual({ kind: "limited", deny: [{ range, port }], allow: [] });
});

test.each([
  ...[
    "vault.internal",
    "10.0.0.0/33",
    "10.1.2",
    "10.1.2.3:0",
    "10.1.2.3:65536",
    "fe80::1%eth0",
    "::1/129",
    "1.1.1.1; flush",
  ].map((entry) => [
    `network: {deny: [10.0.0.1, "${entry}"]}`,
    "`network.deny[1]` is not valid",
    "an address or a range",
  ]),
  ["network: {alow: []}", "`network.alow` is not a known key", "`allow`"],
  ["network: none", "`network` is not valid", "`host`"],
  ["network: false", "`network` is not valid", "`host`"],
])("%s is refused", async (text, summary, remedy) => {
  expect((await operatorWith(text)).problems).toMatchObject([
    { summary: expect.stringContaining(summary), remedy: expect.stringContaining(remedy) },
  ]);
});

test.each([
  ["{}", true],
  ["network:", true],
  ["network: {allow: }", true],
  ["network: host", false],
  ["sandbox: none", false],
])("with `%s`, runs have a limit: %s", async (text, isLimited) => {
  const { value: operator } = await operatorWith(text);
  expect(checkNetworkLimit(operator).map(({ status }) => status)).toEqual(text === "network: host" ? ["warning"] : []);
  const limit = networkLimitOf(operator);
  limit?.close();
  expect(limit !== undefined).toBe(isLimited);
});

test("by default, link-local and metadata addresses are denied in every spelling, and nothing else is", () => {
  const denied = (host: string) => isDenied(rulesOf(), host, 80);
  const closed = [
    ["169.254.169.254", "169.254.170.2", "169.254.170.23", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe"],
    ["fe80::a9fe:a9fe", "fe80::1%eth0", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "168.63.129.16"],
    ["100.100.100.200", "fd00:c1::a9fe:a9fe", "Metadata.Google.Internal."],
  ].flat();
  expect(closed.filter((host) => !denied(host))).toEqual([]);
  expect(["127.0.0.1", "::1", "10.0.0.5", "169.255.0.1", "fd12::1", "example.com"].filter(denied)).toEqual([]);
});

test("the kernel's own listing has the default list, behind the resolver's port", async () => {
  const nft = whichSystem("nft", process.env.PATH!)!;
  const script = '"$0" "$1" && "$0" list chain inet planlock judge';
  const { stdout } = await execa("unshare", ["-Urn", "sh", "-c", script, nft, limitTable(rulesOf())]);
  const lines = stdout.split("\n").map((line) => line.trim());
  expect(lines.filter((line) => line.startsWith("ip daddr")).slice(1)).toEqual([
    "ip daddr { 10.0.0.2, 169.254.169.254 } th dport 53 accept",
    "ip daddr { 100.100.100.200, 168.63.129.16, 169.254.0.0/16, 192.0.0.192 } goto refuse",
  ]);
  expect(lines.findLast((line) => line.startsWith("ip6 daddr"))).toMatch(
    /fd00:ec2::\/32.*fd20:ce::254.*fe80::\/10 } goto refuse$/,
  );
});

const redis = { services: [{ name: "redis", addresses: ["10.0.0.9"], port: 6379 }] };
const local = { services: [{ name: "localhost", addresses: ["127.0.0.1"], port: 6379 }] };
const role = { granted: [{ address: "169.254.169.254", port: 80 }] };

test.each([
  ["allow wins over deny", { deny: "10.0.0.0/8", allow: "10.1.2.3" }, {}, "10.1.2.3", 443, false],
  ["deny holds beside it", { deny: "10.0.0.0/8", allow: "10.1.2.3" }, {}, "10.1.2.4", 443, true],
  ["allow wins over the default", { allow: "169.254.1.1" }, {}, "169.254.1.1", 80, false],
  ["an IPv6 range holds no IPv4 address", { deny: "::/0" }, {}, "10.1.2.3", 80, false],
  ["a denied range leaves DNS", { deny: "10.0.0.0/8" }, {}, "10.0.0.2", 53, false],
  ["DNS can be denied by its port", { deny: "10.0.0.2:53" }, {}, "10.0.0.2", 53, true],
  ["a local port is denied at the other addresses", { deny: "127.0.0.1:8200" }, {}, "10.0.0.5", 8200, true],
  ["but not on another machine", { deny: "127.0.0.1:8200" }, {}, "10.0.0.6", 8200, false],
  ["a range that holds this machine leaves loopback", { deny: "10.0.0.0/8:80" }, {}, "127.0.0.1", 80, false],
  ["Redis is denied", {}, redis, "10.0.0.9", 6379, true],
  ["by name too", {}, redis, "redis", 6379, true],
  ["its machine's other ports are not", {}, redis, "10.0.0.9", 443, false],
  ["allowing its network does not open it", { allow: "10.0.0.0/8" }, redis, "10.0.0.9", 6379, true],
  ["allowing its port does", { allow: "10.0.0.9:6379" }, redis, "10.0.0.9", 6379, false],
  ["a local Redis is denied over IPv6", {}, local, "2001:db8::5", 6379, true],
  ["and at the wildcard", {}, local, "0.0.0.0", 6379, true],
  ["a relay stays open", { deny: "127.0.0.0/8" }, { relays: [4000] }, "127.0.0.1", 4000, false],
  ["a grant opens the role", {}, role, "169.254.169.254", 80, false],
  ["and no other port", {}, role, "169.254.169.254", 81, true],
  ["unless the operator denies it", { deny: "169.254.169.254" }, role, "169.254.169.254", 80, true],
])("%s", (_, lists, more, host, port, denied) => {
  expect(isDenied(rulesOf(lists, more), host, port)).toBe(denied);
});

test("a name is followed to its new address, keeps its old one, and need not resolve at first", async () => {
  let answer: string[] | undefined;
  const resolve = async () => answer ?? Promise.reject(new Error("not found"));
  const limit = new NetworkLimit({ deny: [], allow: [] }, { resolve, refreshMs: 10 });
  onTestFinished(() => limit.close());
  limit.protect({ host: "redis.test", port: 6379 });
  let loaded = [];
  await limit.follow(async (rules) => void (loaded = rules)).update();
  const denied = () => ["203.0.113.1", "203.0.113.2"].map((address) => isDenied(loaded, address, 6379));
  expect(denied()).toEqual([false, false]);
  answer = ["203.0.113.1"];
  await vi.waitFor(() => expect(denied()).toEqual([true, false]), 20_000);
  answer = ["203.0.113.2"];
  await vi.waitFor(() => expect(denied()).toEqual([true, true]), 20_000);
});

test("a database on the server's loopback is denied on the server's machine, and its socket is known", async () => {
  const limit = new NetworkLimit({ deny: [], allow: [] });
  onTestFinished(() => limit.close());
  protectDatabase(limit, { host: "/var/sockets", port: 5433 }, "http://203.0.113.7:3000");
  expect(isDenied(await limit.rules(), "203.0.113.7", 5433)).toBe(true);
  expect([...limit.sockets]).toEqual(["/var/sockets/.s.PGSQL.5433"]);
});
