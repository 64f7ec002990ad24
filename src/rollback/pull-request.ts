import { z } from "zod";
import { ownToken } from "../config/environment/own-token.ts";
import { githubAddresses } from "../config/environment/server-settings.ts";
import { refusal, type Checked } from "../domain/text/problem.ts";
import { code, messageOf, shorten } from "../domain/text/text.ts";

const TIMEOUT_MS = 60_000;

const Opened = z
  .object({ number: z.int(), html_url: z.string() })
  .transform(({ number, html_url }) => ({ number, url: html_url }));
export type Opened = z.infer<typeof Opened>;

const Failure = z.object({ message: z.string() });

/** The operator's own way into GitHub's API. */
export interface Account {
  apiUrl: string;
  token: string;
}

/** The token goes to the host that the operator's own settings name, never to one that the server does. */
export async function ownAccount(serversGitUrl: string): Promise<Checked<Account>> {
  const addresses = githubAddresses(process.env);
  if (!addresses.ok) return addresses;
  const { apiUrl, gitUrl } = addresses.value;
  if (gitUrl.toLowerCase() !== serversGitUrl.toLowerCase())
    return refusal(
      `The server works with ${code(serversGitUrl)}, and this shell is set up for ${code(gitUrl)}.`,
      "Set `GHE_HOST` and `GHE_PROTOCOL` as the server has them.",
    );
  const token = await ownToken(process.env, gitUrl);
  if (token !== undefined) return { ok: true, value: { apiUrl, token } };
  return refusal(
    "There is no GitHub token of yours to open the pull request with.",
    "Set `GH_TOKEN` to one that may write pull requests, or run `gh auth login`.",
  );
}

async function call<T>(account: Account, path: string, schema: z.ZodType<T>, body?: object): Promise<Checked<T>> {
  const remedy = "Check that your token may write the repository's pull requests, and run this again.";
  try {
    const response = await fetch(account.apiUrl + path, {
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      headers: {
        authorization: `Bearer ${account.token}`,
        accept: "application/vnd.github+json",
        "content-type": "application/json",
        "x-github-api-version": "2022-11-28",
      },
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const reply: unknown = await response.json().catch(() => undefined);
    if (response.ok) return { ok: true, value: schema.parse(reply) };
    const said = shorten(Failure.safeParse(reply).data?.message ?? "", 300);
    return refusal(`GitHub answered ${response.status}: ${said}`, response.status < 500 ? remedy : "Run this again.");
  } catch (error) {
    const cause = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    return refusal(`${code(account.apiUrl)} did not answer: ${cause}`, "Run this again.");
  }
}

/** An attempt that seemed to fail may have opened it. */
export async function findPull(account: Account, repository: string, branch: string): Promise<Checked<Opened[]>> {
  const query = new URLSearchParams({ state: "open", head: `${repository.split("/")[0]}:${branch}` });
  return call(account, `/repos/${repository}/pulls?${query.toString()}`, z.array(Opened));
}

export function openPull(
  account: Account,
  repository: string,
  pull: Record<"title" | "body" | "head" | "base", string>,
): Promise<Checked<Opened>> {
  return call(account, `/repos/${repository}/pulls`, Opened, pull);
}
