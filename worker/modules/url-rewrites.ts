import type { SshAccount } from "../../src/config/operator/ssh-fields.ts";

/** Git replaces the longest prefix that matches, in exact case. */
export type Rewrite = readonly [from: string, to: string];

/** How an account's addresses start: as URLs, whose path is absolute, and in scp's form, which has no port. */
export function sshSpellings({ user, host, port }: SshAccount): { urls: string[]; scp: string[] } {
  const ports = port === 22 ? ["", ":22"] : [`:${port}`];
  const urls = ["ssh", "git+ssh"].flatMap((scheme) => ports.map((each) => `${scheme}://${user}@${host}${each}/`));
  return { urls, scp: port === 22 ? [`${user}@${host}:`] : [] };
}

/**
 * A run has no key for GitHub, so every SSH address there goes to the proxy, which compares names properly and sends
 * the unlisted ones on over HTTPS. HTTPS addresses take that way only when some repository is listed.
 */
export function gitHubRewrites(gitUrl: string, proxyUrl: string, { https }: { https: boolean }): Rewrite[] {
  const { hostname: host, origin } = new URL(gitUrl);
  const accounts: SshAccount[] = [
    { user: "git", host, port: 22 },
    ...(host === "github.com" ? [22, 443].map((port) => ({ user: "git", host: "ssh.github.com", port })) : []),
    ...(host.endsWith(".ghe.com") ? [{ user: host.slice(0, host.indexOf(".")), host, port: 22 }] : []),
  ];
  const ssh = accounts
    .map(sshSpellings)
    .flatMap(({ urls, scp }) => [...urls, ...scp, ...scp.map((each) => `${each}/`)]);
  const web = [`${origin}/`, ...(host === "github.com" ? ["https://www.github.com/"] : [])];
  return [...(https ? web : []), ...ssh, `ssh://${host}/`].map((from) => [from, `${proxyUrl}/`]);
}
