import { once } from "node:events";
import { get as getPlainly, request as requestPlainly } from "node:http";
import { get as getSecurely, request as requestSecurely, type RequestOptions } from "node:https";
import { isIP } from "node:net";
import { connect } from "node:tls";

/*
 * A program that makes one GET and prints the body. It runs in the sandbox, since a pull request chooses the address,
 * and it is copied there alone, so it imports nothing of Planlock's.
 */

export interface StateRequest {
  url: string;
  options: Pick<RequestOptions, "headers" | "auth" | "ca" | "cert" | "key" | "rejectUnauthorized">;
  proxy?: { origin: string; authorization: string | undefined } | undefined;
}

const SILENCE_MS = 15_000;

function fail(reason: string): never {
  console.error(reason);
  process.exit(1);
}

const { url, options, proxy }: StateRequest = JSON.parse(process.env.PLANLOCK_REQUEST ?? "");
const target = new URL(url);
const isSecure = target.protocol === "https:";

/** The options that lead through the proxy: a tunnel for HTTPS, and the whole address for HTTP. */
async function route(): Promise<RequestOptions> {
  if (proxy === undefined) return { agent: false };
  const login = proxy.authorization === undefined ? {} : { "proxy-authorization": proxy.authorization };
  const { protocol, hostname, port } = new URL(proxy.origin);
  if (!isSecure) {
    const headers = Object.assign({ host: target.host }, options.headers, login);
    return { hostname, port, path: target.origin + target.pathname + target.search, headers, agent: false };
  }
  const send = protocol === "https:" ? requestSecurely : requestPlainly;
  const tunnel = send(proxy.origin, {
    method: "CONNECT",
    path: `${target.hostname}:${target.port || 443}`,
    headers: login,
  });
  const [{ statusCode }, socket] = await once(tunnel.end(), "connect", { signal: AbortSignal.timeout(SILENCE_MS) });
  if (statusCode !== 200) fail(`The proxy answered ${statusCode}.`);
  const host = target.hostname;
  const { ca, cert, key, rejectUnauthorized = true } = options;
  const secured = { socket, host, ...(isIP(host) === 0 && { servername: host }), ca, cert, key, rejectUnauthorized };
  return { defaultPort: 443, createConnection: () => connect(secured) };
}

const way = await route().catch(() => fail("The proxy could not be reached."));
(isSecure ? getSecurely : getPlainly)(url, { ...options, ...way, timeout: SILENCE_MS }, (response) => {
  if (response.statusCode === 404 || response.statusCode === 204) process.exit(0);
  if (response.statusCode !== 200) fail(`The backend answered ${response.statusCode}.`);
  response.on("error", () => fail("The backend's answer was cut off.")).pipe(process.stdout);
})
  .on("timeout", () => fail("The backend fell silent."))
  .on("error", () => fail("The backend could not be reached."));
