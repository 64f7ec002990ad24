import { BlockList } from "node:net";
import { type Destination, type NetworkLists, rangeOf } from "../../../src/config/operator/network.ts";

/** The first rule that matches a connection decides. What none matches is allowed. */
export interface Rule {
  verdict: "allow" | "deny";
  ranges: string[];
  /** Null stands for every port. */
  port: number | null;
  /** The same hosts by name, for a proxy that resolves names which the worker cannot. */
  names?: string[] | undefined;
}

export interface Endpoint {
  address: string;
  port: number;
}

/** Redis, the database or the proxy, with every address that its name has led to lately. */
export interface Service {
  name: string;
  addresses: readonly string[];
  port: number;
}

export interface Machine {
  /** Its interfaces' own and broadcast addresses. */
  ranges: readonly string[];
  /** The addresses in resolv.conf. */
  resolvers: readonly string[];
}

export interface Surroundings {
  machine: Machine;
  services: readonly Service[];
  /** The ports on 127.0.0.1 of the worker's relays. */
  relays: readonly number[];
  /** Where this run may fetch the machine's own role. */
  granted: readonly Endpoint[];
}

const METADATA: Rule = {
  verdict: "deny",
  port: null,
  ranges: [
    // Link-local: every cloud's metadata service, and the credentials of ECS, EKS and GKE.
    "169.254.0.0/16",
    "fe80::/10",
    // AWS, Google, Azure's WireServer.
    "fd00:ec2::/32",
    "fd20:ce::254/128",
    "168.63.129.16/32",
    // Alibaba, Oracle, Akamai, Scaleway.
    "100.100.100.200/32",
    "fd00:100::100:200/128",
    "192.0.0.192/32",
    "fd00:c1::a9fe:a9fe/128",
    "fd00:a9fe:a9fe::1/128",
    "fd00:42::42/128",
  ],
  names: ["metadata", "metadata.google.internal", "metadata.goog", "instance-data"],
};

/** They lead to a listener on any machine's wildcard address. */
const THIS_MACHINE = ["127.0.0.0/8", "0.0.0.0/8", "::/127", "224.0.0.0/4", "255.255.255.255/32", "ff00::/8"];

const DNS_PORT = 53;

export function isIPv6(range: string): boolean {
  return range.includes(":");
}

function rangesOf(addresses: readonly string[]): string[] {
  return addresses.flatMap((address) => rangeOf(address.replace(/%.*/, "")) ?? []);
}

/** Whether the first address of `single` lies in one of the ranges. */
function covers(ranges: readonly string[], single: string): boolean {
  const family = isIPv6(single) ? "ipv6" : "ipv4";
  const list = new BlockList();
  for (const range of ranges.filter((each) => isIPv6(each) === isIPv6(single))) {
    const [address = "", bits] = range.split("/");
    list.addSubnet(address, Number(bits), family);
  }
  return list.check(single.replace(/\/.*/, ""), family);
}

/** `host` is an address, or a name, which is compared and not resolved. */
export function isDenied(rules: readonly Rule[], host: string, port: number): boolean {
  const [spelled] = rangesOf([host]);
  // The kernel takes these two for loopback.
  const single = spelled === "0.0.0.0/32" ? "127.0.0.1/32" : spelled === "::/128" ? "::1/128" : spelled;
  const name = host.toLowerCase().replace(/\.$/, "");
  const matches = ({ ranges, names = [] }: Rule): boolean =>
    single === undefined ? names.includes(name) : covers(ranges, single);
  return rules.find((rule) => (rule.port ?? port) === port && matches(rule))?.verdict === "deny";
}

/** One rule for each port. */
function rulesFor(verdict: Rule["verdict"], destinations: readonly Destination[]): Rule[] {
  return [...new Set(destinations.map(({ port }) => port))].map((port) => ({
    verdict,
    port,
    ranges: [...new Set(destinations.filter((each) => each.port === port).map(({ range }) => range))],
  }));
}

export function networkRules({ deny, allow }: NetworkLists, surroundings: Surroundings): Rule[] {
  const { machine, services, relays, granted } = surroundings;
  const own = [...THIS_MACHINE, ...machine.ranges];
  /** A service on this machine may listen on all of its addresses, whichever one names it. */
  const everyWayTo = (range: string): string[] =>
    range.endsWith(isIPv6(range) ? "/128" : "/32") && covers(own, range) ? own : [range];
  const denied = deny.flatMap(({ range, port }) =>
    (port === null ? [range] : everyWayTo(range)).map((each) => ({ range: each, port })),
  );
  const at = (addresses: readonly string[], port: number): Destination[] =>
    rangesOf(addresses).map((range) => ({ range, port }));

  const rules = [
    ...rulesFor(
      "allow",
      allow.filter(({ port }) => port !== null),
    ),
    // Before the entries without a port, so that allowing a network does not open Redis or the database in it.
    ...services.map(({ name, addresses, port }): Rule => {
      return { verdict: "deny", port, ranges: [...new Set(rangesOf(addresses).flatMap(everyWayTo))], names: [name] };
    }),
    ...rulesFor(
      "allow",
      allow.filter(({ port }) => port === null),
    ),
    ...rulesFor(
      "deny",
      denied.filter(({ port }) => port === DNS_PORT),
    ),
    // On Google's cloud the resolver is the metadata server, and elsewhere it often lies in a private range.
    ...rulesFor("allow", at(machine.resolvers, DNS_PORT)),
    ...rulesFor(
      "deny",
      denied.filter(({ port }) => port !== DNS_PORT),
    ),
    ...rulesFor(
      "allow",
      granted.flatMap(({ address, port }) => at([address], port)),
    ),
    METADATA,
  ];
  // Each run has relays of its own, so they are named only where they must be, and the rules seldom change.
  const shutOut = relays.filter((port) => isDenied(rules, "127.0.0.1", port));
  return [
    ...rulesFor(
      "allow",
      shutOut.flatMap((port) => at(["127.0.0.1"], port)),
    ),
    ...rules,
  ];
}
