import type { MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";

const [SELF, NONE] = [["'self'"], ["'none'"]];

/** Trusted Types with no policy: no script can turn a string into markup. */
export function guardHeaders(overHttps: boolean): MiddlewareHandler {
  const secure = secureHeaders({
    contentSecurityPolicy: {
      defaultSrc: NONE,
      scriptSrc: SELF,
      styleSrc: SELF,
      imgSrc: SELF,
      connectSrc: SELF,
      formAction: SELF,
      baseUri: NONE,
      frameAncestors: NONE,
      requireTrustedTypesFor: ["'script'"],
      trustedTypes: NONE,
    },
    referrerPolicy: "same-origin",
    xFrameOptions: "DENY",
    strictTransportSecurity: overHttps && "max-age=15552000",
  });
  return async (context, next) => {
    await secure(context, next);
    if (!context.req.path.startsWith("/assets/")) context.res.headers.set("cache-control", "no-store");
  };
}
