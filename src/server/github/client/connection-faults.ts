import { messageOf } from "../../../domain/text/text.ts";

const UNTRUSTED = /^(UNABLE_TO_(VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT(_LOCALLY)?)|(DEPTH_ZERO_)?SELF_SIGNED_CERT\w*)$/;

/** Why `fetch` failed, which it buries under causes that say nothing. */
export function connectionFault(error: unknown): string {
  if (error instanceof Error && error.cause instanceof Error) return connectionFault(error.cause);
  const reason = messageOf(error);
  if (error instanceof Error && "code" in error && UNTRUSTED.test(String(error.code)))
    return `${reason}. For a private certificate authority, set \`NODE_EXTRA_CA_CERTS\`.`;
  const [, status] = /^Proxy .*\((\d+)\)/.exec(reason) ?? [];
  if (status === undefined) return reason;
  const remedy =
    status === "407" ? "the user and password in `HTTPS_PROXY`" : "its rules, `HTTPS_PROXY` and `NO_PROXY`";
  return `the proxy answered ${status}. Check ${remedy}.`;
}
