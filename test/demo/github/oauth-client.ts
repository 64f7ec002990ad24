export const CALLBACK = "http://127.0.0.1/auth/callback";

/** The code that `login` is sent back with, if any. */
export async function authorize(github, login: string, query = {}) {
  github.callbackUrls = [CALLBACK];
  const search = new URLSearchParams({ client_id: github.oauthEnvironment.GITHUB_CLIENT_ID, ...query });
  const init = { method: "POST", body: new URLSearchParams({ login }), redirect: "manual" } as const;
  const back = (await fetch(`${github.url}/login/oauth/authorize?${search.toString()}`, init)).headers.get("location");
  return back === null ? undefined : new URL(back).searchParams.get("code");
}

export async function redeem({ url, oauthEnvironment }, fields) {
  const client = { client_id: oauthEnvironment.GITHUB_CLIENT_ID, client_secret: oauthEnvironment.GITHUB_CLIENT_SECRET };
  const init = { method: "POST", headers: { accept: "application/json" } };
  const body = new URLSearchParams({ ...client, ...fields });
  return (await fetch(`${url}/login/oauth/access_token`, { ...init, body })).json();
}
