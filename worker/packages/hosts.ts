import { isListed } from "../../src/config/operator/hosts.ts";
import { PackageRefused, quoted } from "./refusal.ts";

/** The operator's `package_hosts`. A laptop runs its owner's own planlock.yml, and takes any host. */
export type AllowedHosts = readonly string[] | "any";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** `from` is the address that redirected to this one. Only hosts are quoted: a path or a query can hold a token. */
export function admit(address: string, hosts: AllowedHosts, from?: URL): URL {
  const subject = from === undefined ? "`source.url` names" : `${quoted(from.host)} redirects the package to`;
  const url = URL.parse(address, from?.href);
  const mayBePlain = LOOPBACK.test(url?.hostname ?? "") && LOOPBACK.test(from?.hostname ?? "localhost");
  if (url === null || !(url.protocol === "https:" || (url.protocol === "http:" && mayBePlain))) {
    throw new PackageRefused(`${subject} an address that is not \`https://\`.`, "Serve the package over HTTPS.");
  }
  if (url.username !== "" || url.password !== "") {
    const remedy = "Serve the package where workers can read it without credentials.";
    throw new PackageRefused(`${subject} an address with a user name or a password.`, remedy);
  }
  if (hosts === "any" || isListed(url, hosts)) return url;
  throw new PackageRefused(
    `${subject} the host ${quoted(url.host)}, which this installation does not allow.`,
    "Ask an operator to add it to `package_hosts`, or serve the package from a host that is listed there.",
  );
}
