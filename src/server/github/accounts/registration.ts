import { z } from "zod";
import { refusal, type Checked } from "../../../domain/text/problem.ts";
import { code } from "../../../domain/text/text.ts";
import { connectionFault } from "../client/connection-faults.ts";

/** Generous, because an answer that comes too late cannot be asked for again. */
const TIMEOUT_MS = 120_000;

const WebUrl = z.url({ protocol: /^https?$/ });

/** GitHub gives this once, so only what no App can do without is required of it. */
const RegisteredApp = z.object({
  id: z.int(),
  pem: z.string(),
  name: z.string().catch("The App"),
  html_url: WebUrl.optional().catch(undefined),
  external_url: WebUrl.optional().catch(undefined),
  webhook_secret: z.string().optional().catch(undefined),
  client_id: z.string().optional().catch(undefined),
  client_secret: z.string().optional().catch(undefined),
});
export type RegisteredApp = z.infer<typeof RegisteredApp>;

export function newAppUrl(gitUrl: string, organization: string | undefined): string {
  return `${gitUrl}${organization === undefined ? "" : `/organizations/${organization}`}/settings/apps/new`;
}

const BY_HAND =
  "If the App exists, generate a private key and new secrets on its settings page, or delete it and set up again.";

/** The last step of the manifest flow. The code is good for one answer, within an hour. */
export async function convertManifest(apiUrl: string, temporaryCode: string): Promise<Checked<RegisteredApp>> {
  const again = "The code is good for an hour: reload the page, or run set-up again with `--code` and its address.";
  try {
    const response = await fetch(`${apiUrl}/app-manifests/${encodeURIComponent(temporaryCode)}/conversions`, {
      method: "POST",
      headers: { accept: "application/vnd.github+json", "user-agent": "planlock" },
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.status === 404)
      return refusal("GitHub does not know this code: it was used, or it is over an hour old.", BY_HAND);
    if (!response.ok) return refusal(`GitHub answered ${response.status} for the App's credentials.`, again);
    const app = RegisteredApp.safeParse(await response.json());
    return app.success ? { ok: true, value: app.data } : refusal("GitHub's answer holds no App.", BY_HAND);
  } catch (error) {
    const reason = connectionFault(error);
    return refusal(`${code(apiUrl)} did not answer: ${reason}`, again);
  }
}
