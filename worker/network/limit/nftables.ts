import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { whichSystem } from "../../../src/toolchain/which.ts";
import { isIPv6, type Rule } from "./rules.ts";

export function systemProgram(name: string, path: string): string {
  const file = whichSystem(name, path);
  if (file === undefined) throw new Error(`\`${name}\` is not installed.`);
  return file;
}

/** The same addresses, for a machine that has only IPv6. */
function behindNat64(range: string): string {
  const [a = 0, b = 0, c = 0, d = 0, bits = 32] = range.split(/[./]/).map(Number);
  return `64:ff9b::${(a * 256 + b).toString(16)}:${(c * 256 + d).toString(16)}/${96 + bits}`;
}

function statements({ verdict, ranges, port }: Rule): string[] {
  const ipv4 = ranges.filter((range) => !isIPv6(range));
  const families = { ip: ipv4, ip6: [...ranges.filter(isIPv6), ...ipv4.map(behindNat64)] };
  const ending = `${port === null ? "" : `th dport ${port} `}${verdict === "allow" ? "accept" : "goto refuse"}`;
  return Object.entries(families)
    .filter(([, its]) => its.length > 0)
    .map(([family, its]) => `${family} daddr { ${its.join(", ")} } ${ending}`);
}

/** It is no error if the table does not exist. */
export function tableRemoval(name: string): string {
  return `table inet ${name}\ndelete table inet ${name}\n`;
}

/**
 * Replaces a table in one transaction. `selection` holds the statements that send packets to the chain `judge`.
 *
 * The hook comes before any NAT, so it sees the address that the run asked for. Of TCP only the first packet is judged,
 * and of ICMP only an echo, so that refusals and a listener's answers get through.
 */
export function tableOf(name: string, selection: readonly string[], rules: readonly Rule[]): string {
  return `${tableRemoval(name)}table inet ${name} {
  chain refuse {
    meta l4proto tcp reject with tcp reset
    reject
  }
  chain judge {
    exthdr rt exists goto refuse
    tcp flags & (syn | ack) != syn accept
    icmp type != echo-request accept
    icmpv6 type != echo-request accept
    ${rules.flatMap(statements).join("\n    ")}
  }
  chain output {
    type filter hook output priority -300; policy accept;
    ${selection.join("\n    ")}
  }
}
`;
}

/** Runs `nft`, which is the end of `command`. Not with execa, which costs more than `nft` does. */
export async function runNft([file = "", ...args]: readonly string[], script: string): Promise<string> {
  // As an argument, since `nft` opens its input by name, which a socket does not allow. Detached, for Ctrl-C.
  const child = spawn(file, [...args, script], {
    env: {},
    cwd: "/",
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const [[status], output, said] = await Promise.all([once(child, "close"), text(child.stdout), text(child.stderr)]);
  if (status !== 0)
    throw new Error(`\`nft\` failed: ${said.trim().split("\n").slice(0, 2).join(" ").replace(/\s+/g, " ")}`);
  return output;
}
