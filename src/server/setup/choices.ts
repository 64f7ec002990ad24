import { appManifest, WEBHOOK_PATH } from "../../config/manifest.ts";
import { refusal, type Checked } from "../../domain/text/problem.ts";
import { code } from "../../domain/text/text.ts";

/** As typed, in flags or on the page. */
export interface Answers {
  url?: string | undefined;
  org?: string | undefined;
  webhookUrl?: string | undefined;
}

export interface Choices {
  url: string;
  /** Undefined for the personal account of whoever is signed in. */
  organization: string | undefined;
  webhookUrl: string;
}

const MAX_NAME_LENGTH = 34;

export function isLoopback(url: string): boolean {
  return /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/.test(new URL(url).hostname);
}

function webAddress(text: string): URL | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url && /^https?:$/.test(url.protocol) && `${url.username}${url.password}` === "" ? url : undefined;
}

export function originFrom(text: string): Checked<string> {
  const url = webAddress(text.trim().replace(/\/+$/, ""));
  if (url && url.href === `${url.origin}/`) return { ok: true, value: url.origin };
  const summary = text.trim() === "" ? "Planlock's address is missing." : "Planlock's address is not valid.";
  return refusal(summary, "Give the one that browsers use, without a path, such as `https://planlock.example.com`.");
}

export function organizationFrom(text = ""): Checked<string | undefined> {
  const name = text.trim().replace(/^@/, "");
  if (name === "") return { ok: true, value: undefined };
  if (/^[a-z\d][\w-]{0,38}$/i.test(name)) return { ok: true, value: name };
  return refusal(`${code(name)} is not an organisation's name.`, "Give the part that follows the host in its address.");
}

function webhookFrom(text: string, gitUrl: string): Checked<string> {
  const url = webAddress(text);
  const remedy = "Give an `https://` address that GitHub can reach: this machine's, a proxy's or a tunnel's.";
  if (!url) return refusal("The address for webhooks is not valid.", remedy);
  if (isLoopback(url.href) && !isLoopback(gitUrl))
    return refusal(`GitHub cannot send webhooks to ${code(url.origin)}.`, remedy);
  return { ok: true, value: url.href === `${url.origin}/` ? url.origin + WEBHOOK_PATH : url.href };
}

export function choicesFrom(answers: Answers, gitUrl: string): Checked<Choices> {
  const [url, organization] = [originFrom(answers.url ?? ""), organizationFrom(answers.org)];
  if (!url.ok || !organization.ok)
    return { ok: false, problems: [url, organization].flatMap((part) => (part.ok ? [] : part.problems)) };
  const webhook = webhookFrom(answers.webhookUrl?.trim() || url.value, gitUrl);
  if (!webhook.ok) return webhook;
  return { ok: true, value: { url: url.value, organization: organization.value, webhookUrl: webhook.value } };
}

/** An App's name is unique on all of GitHub, so the one suggested has the organisation's in it. */
export function manifestFor({ url, organization, webhookUrl }: Choices, redirectUrl: string): Record<string, unknown> {
  const manifest = appManifest();
  return {
    ...manifest,
    name: organization === undefined ? manifest.name : `${manifest.name} ${organization}`.slice(0, MAX_NAME_LENGTH),
    public: false,
    url,
    hook_attributes: { url: webhookUrl, active: true },
    redirect_url: redirectUrl,
    callback_urls: [`${url}/auth/callback`],
  };
}
