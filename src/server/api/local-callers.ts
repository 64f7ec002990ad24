import type { IncomingMessage } from "node:http";
import type { HttpBindings } from "@hono/node-server";
import type { MiddlewareHandler } from "hono";
import { isLoopback } from "../setup/choices.ts";

/** What reverse proxies, tunnels and service meshes add to a request. A caller cannot take these away. */
const FORWARDING_HEADER =
  /^(forwarded|via|x-forwarded-.*|x-original-.*|x-envoy-.*|cf-.*|tailscale-.*|(.*-)?(real|client)-ip)$/;

/** A bare `proxy_pass` in nginx adds no header, but has long spoken HTTP/1.0, which no scraper does. */
function isUnmarkedLoopback({ socket, headers, httpVersion }: IncomingMessage): boolean {
  const isForwarded = httpVersion === "1.0" || Object.keys(headers).some((name) => FORWARDING_HEADER.test(name));
  return !isForwarded && /^((::ffff:)?127\.|::1$)/.test(socket.remoteAddress ?? "");
}

/** Tells this machine's callers from others, although a proxy or a tunnel on it brings strangers in over loopback. */
export class LocalCallers {
  readonly #isGitHubElsewhere: boolean;
  #hasSilentForwarder = false;

  constructor(gitHubUrl: string) {
    this.#isGitHubElsewhere = !isLoopback(gitHubUrl);
  }

  /**
   * For the webhooks' route. A signed webhook comes from GitHub, so one that looks local shows a forwarder that leaves
   * no mark, such as `ssh -R`. From then on any caller may be a stranger who has only written `Host: localhost`.
   */
  readonly watchWebhooks: MiddlewareHandler<{ Bindings: HttpBindings }> = async (context, next) => {
    const looksLocal = isUnmarkedLoopback(context.env.incoming);
    await next();
    if (context.res.ok && looksLocal && this.#isGitHubElsewhere) this.#hasSilentForwarder = true;
  };

  /** The name in `Host` also keeps out a web page whose own name has been pointed at 127.0.0.1. */
  isLocal(request: IncomingMessage): boolean {
    const address = `http://${request.headers.host ?? ""}`;
    return !this.#hasSilentForwarder && isUnmarkedLoopback(request) && URL.canParse(address) && isLoopback(address);
  }
}
