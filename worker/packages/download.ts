import type { LookupFunction } from "node:net";
import { buffer } from "node:stream/consumers";
import { checkDestination, lookupAmong } from "../network/limit/destination.ts";
import type { NetworkLimit } from "../network/limit/network-limit.ts";
import { transfer, type TransferOptions, type TransferFailure } from "../network/transfer.ts";
import { admit, type AllowedHosts } from "./hosts.ts";
import { MIB, type PackageLimits, SMALLER_REMEDY } from "./limits.ts";
import { PackageRefused, PackageUnreachable, quoted } from "./refusal.ts";

function explain(failure: TransferFailure, { host }: URL, limits: PackageLimits): PackageRefused | PackageUnreachable {
  switch (failure.kind) {
    case "busy":
      return new PackageUnreachable(host, `is busy or failing (status ${failure.status})`);
    case "late":
      return new PackageUnreachable(host, "did not send it in time");
    case "broken":
      return new PackageUnreachable(host, `cannot be reached or trusted (${failure.fault})`);
    case "refused":
      return new PackageRefused(
        `${quoted(host)} answered the request for the package with status ${failure.status}.`,
        "Check `source.url`, and that the package is published and can be read without credentials.",
      );
    case "too-large":
      return new PackageRefused(`The package is larger than ${limits.compressedBytes / MIB} MiB.`, SMALLER_REMEDY);
    case "too-many-redirects":
      return new PackageRefused(
        `The package's address redirects more than ${limits.redirects} times.`,
        "Set `source.url` to the address that serves the file.",
      );
  }
}

/** A listed host's name may lead anywhere. */
async function checkAddresses(url: URL, network: NetworkLimit): Promise<LookupFunction> {
  const addresses = await checkDestination(await network.rules(), url);
  if (addresses !== "denied") return lookupAmong(addresses);
  throw new PackageRefused(
    `The package's host ${quoted(url.host)} leads to an address that the network limit denies.`,
    "Serve the package from another host, or ask an operator to add the address to `network.allow`.",
  );
}

/** The caller has checked `start` with `admit`. Each redirect is checked in the same way. */
export function download(
  start: URL,
  hosts: AllowedHosts,
  limits: PackageLimits,
  network: NetworkLimit | undefined,
  signal: AbortSignal,
): Promise<Buffer> {
  const options: TransferOptions = {
    maxBytes: limits.compressedBytes,
    maxRedirects: limits.redirects,
    silenceMs: limits.silenceMs,
    deadlineMs: limits.downloadMs,
    follow: (location, from) => admit(location, hosts, from),
    check: network && ((url) => checkAddresses(url, network)),
    explain: (failure, url) => explain(failure, url, limits),
  };
  return transfer(start, options, signal, (body) => buffer(body));
}
