export const MANIFEST = {
  name: "Planlock for Acme",
  url: "http://127.0.0.1:1",
  hook_attributes: { url: "http://127.0.0.1:1/hook" },
  redirect_url: "http://127.0.0.1:1/back",
  callback_urls: ["http://127.0.0.1:1/auth/callback"],
  default_permissions: { checks: "write", contents: "read", members: "read", pull_requests: "write" },
  default_events: ["pull_request"],
};

export function postForm(url: string, fields: Record<string, string> = {}): Promise<Response> {
  return fetch(url, { method: "POST", body: new URLSearchParams(fields), redirect: "manual" });
}

/** Presses "Create GitHub App", and gives the address that the browser is sent back to. */
export async function createApp(action: string, manifest: { name: string } = MANIFEST): Promise<URL> {
  const response = await postForm(action, { manifest: JSON.stringify(manifest), name: manifest.name });
  if (response.status !== 302) throw new Error(`The App was not created: ${await response.text()}`);
  return new URL(response.headers.get("location")!);
}

export function convert(github: { url: string }, back: URL): Promise<Response> {
  return fetch(`${github.url}/api/v3/app-manifests/${back.searchParams.get("code")}/conversions`, { method: "POST" });
}
