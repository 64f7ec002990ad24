import { readFile } from "node:fs/promises";
import { rangeOf } from "../../../src/config/operator/network.ts";
import { unlessMissing } from "../../faults.ts";
import type { Machine } from "./rules.ts";

async function textOf(file: string): Promise<string> {
  return (await unlessMissing(readFile(file, "utf8"))) ?? "";
}

/** Not `os.networkInterfaces`, which leaves out an interface without a carrier, such as an idle `docker0`. */
export async function readMachine(): Promise<Machine> {
  const [routes, addresses, resolver] = await Promise.all([
    textOf("/proc/net/fib_trie"),
    textOf("/proc/net/if_inet6"),
    textOf("/etc/resolv.conf"),
  ]);
  const ipv4 = routes.split("|-- ").flatMap((leaf) => {
    const found = [...leaf.matchAll(/\/(\d+) \w+ (?:LOCAL|BROADCAST)/g)];
    return found.map(([, bits]) => rangeOf(leaf.slice(0, leaf.indexOf("\n")), Number(bits)));
  });
  // Link-local addresses come and go with each container, and are denied anyway.
  const ipv6 = (addresses.match(/^(?!fe80)[\da-f]{32}/gm) ?? []).map((digits) =>
    rangeOf(digits.replace(/.{4}(?!$)/g, "$&:")),
  );
  return {
    ranges: [...new Set([...ipv4, ...ipv6])].filter((range) => range !== undefined).toSorted(),
    resolvers: [...resolver.matchAll(/^nameserver\s+(\S+)/gm)].map(([, address = ""]) => address),
  };
}
