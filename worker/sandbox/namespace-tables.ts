import { tableOf } from "../network/limit/nftables.ts";
import type { Rule } from "../network/limit/rules.ts";

export const DEVICE = "tap0";
/** Reserved for documentation. The default of slirp4netns, 10.0.2.0/24, is a subnet of many clouds' networks. */
export const SUBNET = "198.51.100.0/24";
const GATEWAY = "198.51.100.2";
/** slirp4netns has no option for this one, and leads all of fd00::/64 to the machine's ::1. */
const GATEWAY6 = "fd00::2";

/** Marks a packet that was judged on its way to loopback. A run has no right to set a mark. */
const JUDGED = 1;

/** What slirp4netns would answer itself, or lead to the machine's loopback by another name. No `allow` opens these. */
const ALIASES: Rule = {
  verdict: "deny",
  port: null,
  ranges: [SUBNET, "0.0.0.0/8", "255.255.255.255/32", "fd00::/64", "fe80::/10", "ff00::/8"],
};

export function limitTable(rules: readonly Rule[]): string {
  const selection = [
    `meta mark ${JUDGED} accept`,
    // The kernel sends these as IPv4. Should one arrive as IPv6, slirp4netns would connect to it.
    "ip6 daddr ::ffff:0:0/96 goto refuse",
    "goto judge",
  ];
  return tableOf("planlock", selection, [ALIASES, ...rules]);
}

/*
 * The run's loopback and the machine's act as one: a packet goes to the run's own socket if there is one, and otherwise
 * to the machine. The `socket` expression tells which, but only once the packet has arrived, when it is too late for NAT.
 * Newer kernels do not let a user namespace rewrite a packet in any other way.
 */

/** So the packet is sent on as it is. slirp4netns connects to its address, and answers from there. */
const LOOPBACK4 = `table ip loopback {
  chain divert {
    type filter hook prerouting priority -300;
    iif != "lo" accept
    socket transparent 0 accept
    ip daddr 127.0.0.0/8 meta l4proto { tcp, udp } meta mark set ${JUDGED} dup to ${GATEWAY} device "${DEVICE}" drop
  }
}
`;

/**
 * The kernel drops ::1 on any device but `lo`, so IPv6 needs NAT. A copy of a connection's first packet goes ahead and
 * notes in `own` whether the run has a socket for it; loopback delivers it before the next chain runs. Answers are moved
 * to `lo`, where alone they can be routed to ::1.
 */
const LOOPBACK6 = `table ip6 loopback {
  set own { type inet_proto . inet_service; flags dynamic; size 131072; }
  chain ask {
    type filter hook output priority -150;
    ip6 daddr ::1 meta l4proto { tcp, udp } ct state new dup to ::1 device "lo"
  }
  chain note {
    type filter hook prerouting priority -150;
    ct state != untracked accept
    meta l4proto != { tcp, udp } accept
    socket transparent 0 update @own { meta l4proto . th dport } drop
    delete @own { meta l4proto . th dport }
    drop
  }
  chain divert {
    type nat hook output priority -100;
    ip6 daddr ::1 meta l4proto { tcp, udp } meta l4proto . th dport != @own dnat to ${GATEWAY6}
  }
  chain disguise {
    type nat hook postrouting priority 100;
    oif "${DEVICE}" ip6 saddr ::1 masquerade
  }
}
table netdev loopback {
  chain move {
    type filter hook ingress device "${DEVICE}" priority 0;
    ip6 saddr ${GATEWAY6} meta l4proto { tcp, udp } fwd to "lo"
  }
  chain receive {
    type filter hook ingress device "lo" priority 0;
    meta pkttype other meta pkttype set host
  }
}
`;

export function loopbackTables({ ipv6 }: { ipv6: boolean }): string {
  return LOOPBACK4 + (ipv6 ? LOOPBACK6 : "");
}
