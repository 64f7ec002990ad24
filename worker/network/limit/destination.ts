import { isIP, type LookupFunction } from "node:net";
import { addressesOf } from "./network-limit.ts";
import { isDenied, type Rule } from "./rules.ts";

export function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === "https:" ? 443 : 80));
}

/**
 * For what the worker fetches or relays on a run's behalf. Gives the addresses of the host, or "denied" if the rules
 * deny one. A name may have none here, where only a proxy can resolve it.
 */
export async function checkDestination(
  rules: readonly Rule[],
  url: URL,
  resolve: typeof addressesOf = addressesOf,
): Promise<string[] | "denied"> {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const addresses = isIP(host) === 0 ? await resolve(host).catch((): string[] => []) : [host];
  return (addresses.length > 0 ? addresses : [host]).some((each) => isDenied(rules, each, portOf(url)))
    ? "denied"
    : addresses;
}

/** Connects to addresses that were checked. A second look-up could give others. */
export function lookupAmong(addresses: readonly string[]): LookupFunction {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  const [first] = found;
  return (name, { all }, connect) =>
    setImmediate(() => {
      if (first === undefined) connect(Object.assign(new Error(`${name} was not found.`), { code: "ENOTFOUND" }), []);
      else if (all === true) connect(null, found);
      else connect(null, first.address, first.family);
    });
}
