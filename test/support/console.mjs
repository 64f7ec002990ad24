/** The redirects of a sign-in, one at a time, as a browser with no cookies would follow them. */
export async function signInSteps({ urls }, login, returnTo = "/") {
  const manual = { redirect: "manual" };
  const begun = await fetch(`${urls[0]}/auth/login?${new URLSearchParams({ return: returnTo })}`, manual);
  const body = new URLSearchParams(login === undefined ? {} : { login });
  const chosen = await fetch(begun.headers.get("location"), { ...manual, method: "POST", body });
  return { begun, cookie: cookiesOf(begun), callback: chosen.headers.get("location") };
}

export function cookiesOf(response) {
  const pairs = response.headers.getSetCookie().map((line) => line.split(";")[0]);
  return pairs.filter((pair) => !pair.endsWith("=")).join("; ");
}

/** Someone who has signed in through the stand-in. `server` is an index into the installation's `urls`. */
export async function signIn(installation, login) {
  const steps = await signInSteps(installation, login);
  const finished = await fetch(steps.callback, { redirect: "manual", headers: { cookie: steps.cookie } });
  if (finished.status !== 302) throw new Error(`${login} could not sign in: ${await finished.text()}`);
  const cookie = cookiesOf(finished);
  const get = (path, { server = 0, headers, ...init } = {}) =>
    fetch(installation.urls[server] + path, { redirect: "manual", headers: { cookie, ...headers }, ...init });
  return {
    cookie,
    get,
    /** A page's JSON, by the page's path. */
    async json(path, options) {
      const response = await get(`/api/v1/console${path === "/" ? "/repos" : path}`, options);
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
      return response.json();
    },
  };
}
