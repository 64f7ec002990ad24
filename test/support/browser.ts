import { chromium, type Browser, type BrowserContextOptions, type Page } from "playwright-core";
import { afterAll, afterEach, expect } from "vitest";
import { signIn } from "./console.mjs";

/** No name resolves, and any address but loopback goes to a proxy whose name does not. */
export function launchChromium(): Promise<Browser> {
  const executablePath = process.env.PLANLOCK_TEST_CHROMIUM;
  if (!executablePath) throw new Error("Install Chromium, or set PLANLOCK_TEST_CHROMIUM to its path or Chrome's.");
  return chromium.launch({
    executablePath,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--proxy-server=http://nowhere.invalid"],
  });
}

/**
 * One Chromium for a file. `open` gives a signed-in page, or with no login a signed-out one, on which paths lead to
 * the first server. A script's error, a breach of the content security policy or a request elsewhere fails the test.
 */
export function useBrowser(installation) {
  let browser: Promise<Browser> | undefined;
  const faults: string[] = [];
  afterEach(async () => {
    await Promise.all((await browser)?.contexts().map((context) => context.close()) ?? []);
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(async () => (await browser)?.close());

  return async function open(login?: string, options: BrowserContextOptions = {}): Promise<Page> {
    const [url] = installation.urls;
    const context = await (await (browser ??= launchChromium())).newContext({ baseURL: url, ...options });
    const own = [...installation.urls, installation.github.url, "data:"];
    context.setDefaultTimeout(60_000);
    context.on("weberror", (fault) => faults.push(String(fault.error())));
    context.on(
      "request",
      (request) => own.some((each) => request.url().startsWith(each)) || faults.push(request.url()),
    );
    context.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    if (login !== undefined) {
      const [name, value] = (await signIn(installation, login)).cookie.split("=");
      await context.addCookies([{ name, value, url }]);
    }
    return context.newPage();
  };
}
