import { z } from "zod";
import { list } from "../../domain/settings/values.ts";

const HOST_REMEDY = "Give a host such as `example.com`, `*.example.com` or `example.com:8443`, with no scheme or path.";

/** Each is `HOST` or `*.DOMAIN`, either with a `:PORT`, in lower case. */
export const hostList = list(
  z
    .string(HOST_REMEDY)
    .toLowerCase()
    .regex(/^((\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:[1-9]\d{0,4})?$/, HOST_REMEDY),
);

/** An entry without a port stands for the scheme's own, so listing a machine does not open its other services. */
export function isListed(url: URL, hosts: readonly string[]): boolean {
  const usual = url.protocol === "https:" ? "443" : "80";
  const actual = `${url.hostname}:${url.port || usual}`;
  return hosts.some((entry) => {
    const wanted = /:\d+$/.test(entry) ? entry : `${entry}:${usual}`;
    return wanted.startsWith("*.") ? actual.endsWith(wanted.slice(1)) : actual === wanted;
  });
}
