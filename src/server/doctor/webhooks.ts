import { WEBHOOK_PATH } from "../../config/manifest.ts";
import { code, moment } from "../../domain/text/text.ts";
import { latestDelivery, type Delivery } from "../github/accounts/deliveries.ts";
import { readHook, type Hook } from "../github/accounts/grants.ts";
import type { GitHubApp } from "../github/client/app.ts";
import { failed, passed, unchecked, unreadable, type Finding } from "./finding.ts";

const AGAIN = "comment on a pull request, and run this again";

/** GitHub shows neither the secret nor whether it can reach the address, so the latest delivery has to tell. */
function judge({ url, content_type }: Hook, latest: Delivery | undefined, page: string): Finding {
  if (url === undefined || !URL.canParse(url))
    return failed("The App has no webhook URL.", `Set it to the server's ${code(WEBHOOK_PATH)} at ${page}.`);
  // The rest of the address may be a proxy's secret.
  const { origin, pathname } = new URL(url);
  if (content_type === "form")
    return failed("Webhooks are sent as forms.", "Set `content_type` to `json`, with `PATCH /app/hook/config`.");
  const path = pathname === WEBHOOK_PATH ? "" : ` Its path is not ${code(WEBHOOK_PATH)}, where the server listens.`;
  if (latest === undefined)
    return unchecked(`GitHub lists no webhook to ${origin} yet.${path}`, `To send one, ${AGAIN}.`);
  const subject = `The latest webhook to ${origin}, at ${moment(latest.delivered_at)},`;
  const status = latest.status_code;
  if (status >= 200 && status < 300) return passed(`${subject} was accepted.`);
  if (status === 401) {
    const remedy = `Set the same secret at ${page} and in \`WEBHOOK_SECRET\`. Then restart, ${AGAIN}.`;
    return failed(`${subject} was refused for its signature.`, remedy);
  }
  const remedy = `GitHub must reach the server's ${code(WEBHOOK_PATH)}: check the proxy, and the URL at ${page}.`;
  const outcome = status < 200 || status === 502 || status === 504 ? "did not arrive" : `was answered with ${status}`;
  // GitHub greets a new App before its server can have started.
  const finding = latest.event === "ping" || latest.event === "installation" ? unchecked : failed;
  return finding(`${subject} ${outcome}.${path}`, `If no server was running then, ${AGAIN}. ${remedy}`);
}

export async function checkWebhooks(app: GitHubApp, page: string): Promise<Finding> {
  try {
    return judge(await readHook(app), await latestDelivery(app), page);
  } catch (error) {
    return unreadable("its webhook's address and deliveries", error, `Look at them at ${page}/advanced.`);
  }
}
