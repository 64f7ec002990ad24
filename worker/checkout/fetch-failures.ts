import { type GitRemote, GitUnreachable } from "../../src/discovery/git/git.ts";
import { code } from "../../src/domain/text/text.ts";
import { isTransient } from "../network/github-retry.ts";

/**
 * A `transient` fault says nothing about the commit that was asked for. A `missing` one may be late, or may never have
 * been pushed.
 */
export type FetchFault = "transient" | "missing" | "refused";

export class FetchFailed extends GitUnreachable {
  readonly reason: string;
  readonly fault: FetchFault;

  constructor({ owner, name }: GitRemote, reason: string, fault: FetchFault) {
    super({
      summary: `Git could not fetch ${code(`${owner}/${name}`)}: ${reason}.`,
      remedy: "Check that workers can reach GitHub and that the App may read the repository, then comment `/plan`.",
    });
    this.reason = reason;
    this.fault = fault;
  }
}

const MISSING = /not our ref|unadvertised object|couldn't find remote ref|no such remote ref/;

function statusIn(said: string): number | undefined {
  if (/could not read Username|Authentication failed/.test(said)) return 401;
  if (/repository '.*' not found|does not appear to be a git repository/.test(said)) return 404;
  const [, status] = /returned error: (\d{3})/.exec(said) ?? [];
  return status === undefined ? undefined : Number(status);
}

/** Git exits with 128 whatever went wrong, so this reads its message. An unknown message counts as transient. */
export function faultIn(said: string, { token }: GitRemote): FetchFault {
  if (MISSING.test(said)) return "missing";
  const status = statusIn(said);
  return status === undefined || isTransient(status, { hasToken: token !== null }) ? "transient" : "refused";
}
