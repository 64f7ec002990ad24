import { isIP } from "node:net";
import { z } from "zod";
import { list } from "../../domain/settings/values.ts";
import { refuse } from "../yaml/schema-issues.ts";

export interface Destination {
  /** `ADDRESS/BITS`, spelled as `rangeOf` does. */
  range: string;
  /** Null stands for every port, and for protocols that have none. */
  port: number | null;
}

/** What the operator adds to the default limit. */
export interface NetworkLists {
  deny: Destination[];
  allow: Destination[];
}

export type NetworkSetting = { kind: "host" } | ({ kind: "limited" } & NetworkLists);

export const DEFAULT_NETWORK: NetworkSetting = { kind: "limited", deny: [], allow: [] };

const DESTINATION_REMEDY =
  'Give an address or a range, with a port if you like: `10.1.2.3`, `10.0.0.0/8`, `"10.0.0.0/8:6379"` or `"[fd00::1]:8200"`. For a host\'s name, give its addresses.';

/** IPv4 addresses inside IPv6 ones: mapped, and behind NAT64. */
const EMBEDDED = /^(?:::ffff:|64:ff9b::)([\da-f]+):([\da-f]+)$/;

/** One spelling for each range, in which an embedded IPv4 address is IPv4. Undefined for what is no range. */
export function rangeOf(address: string, bits?: number): string | undefined {
  if (isIP(address) === 4) return (bits ?? 32) <= 32 ? `${address}/${bits ?? 32}` : undefined;
  const short = isIP(address) === 6 ? URL.parse(`http://[${address}]`)?.hostname.slice(1, -1) : undefined;
  const width = bits ?? 128;
  if (short === undefined || width > 128) return undefined;
  const halves = EMBEDDED.exec(short)?.slice(1);
  if (halves === undefined || width < 96) return `${short}/${width}`;
  const bytes = halves.map((half) => Number.parseInt(half, 16)).flatMap((half) => [half >> 8, half & 0xff]);
  return `${bytes.join(".")}/${width - 96}`;
}

function destinationOf(text: string): Destination | undefined {
  const [, place = text, port] = /^\[(.+)\](?::(\d+))?$/.exec(text) ?? /^([^:]+):(\d+)$/.exec(text) ?? [];
  if (port !== undefined && !(Number(port) >= 1 && Number(port) <= 65_535)) return undefined;
  const [, address = "", bits] = /^([^/]+)(?:\/(\d+))?$/.exec(place) ?? [];
  const isLocalhost = place.toLowerCase() === "localhost" && port !== undefined;
  const range = rangeOf(isLocalhost ? "127.0.0.1" : address, bits === undefined ? undefined : Number(bits));
  return range === undefined ? undefined : { range, port: port === undefined ? null : Number(port) };
}

const destinations = list(
  z
    .string(DESTINATION_REMEDY)
    .transform((text, context) => destinationOf(text.trim()) ?? refuse(context, DESTINATION_REMEDY)),
  200,
);

const SETTING_REMEDY = "Set it to `host`, or to a mapping with `deny` and `allow`.";

const lists = z.strictObject(
  { deny: destinations.default([]), allow: destinations.default([]) },
  { error: ({ code }) => (code === "invalid_type" ? SETTING_REMEDY : undefined) },
);

/** Not a union, whose errors would not say which entry is wrong. Null stands for `host` between the two steps. */
export const network = z
  .preprocess((value) => (value === "host" ? null : (value ?? {})), lists.nullable())
  .transform((value): NetworkSetting => (value === null ? { kind: "host" } : { kind: "limited", ...value }));
