import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import { timingSafeEqual } from "hono/utils/buffer";
import { z } from "zod";
import type { Problem } from "../../domain/text/problem.ts";
import { messageOf } from "../../domain/text/text.ts";
import { newAppUrl } from "../github/accounts/registration.ts";
import { choicesFrom, manifestFor, type Answers } from "./choices.ts";
import { finishedPage, problemPage, questionsPage, reviewPage, STYLE_SOURCE } from "./pages.ts";

const LOOPBACK = "127.0.0.1";
const RETURN_PATH = "/registered";
const LAST_PAGE_MS = 2000;

const Form = z.object({ url: z.string(), org: z.string(), webhookUrl: z.string() }).partial().catch({});

/** What came of a code. After `unredeemed` it may be tried again; the others spend it. */
export type Redemption =
  | { kind: "saved"; steps: string[]; installUrl: string | undefined }
  | { kind: "unsaved" | "unredeemed"; problems: Problem[] };

export interface PageOptions {
  answers: Answers;
  /** `PLANLOCK_URL`, which the page cannot change. */
  fixedUrl: string | undefined;
  gitUrl: string;
  redeem(temporaryCode: string): Promise<Redemption>;
}

export interface Listener {
  url: string;
  /** Resolves when a code is spent. */
  spent: Promise<unknown>;
  /** Waits for a code that is being redeemed, and gives what came of the last one. */
  close(): Promise<Redemption | undefined>;
}

const WRONG_ADDRESS: Problem = {
  summary: "This is not the address that this run of `planlock setup` printed, or GitHub's answer to it.",
  remedy: "If an earlier run registered the App, run set-up again with `--code` and this page's address.",
};

/** Other users and other sites can reach loopback too, so each page needs a secret that only the terminal shows. */
export async function listen(port: number, options: PageOptions): Promise<Listener> {
  const [secret, state] = [randomBytes(16).toString("hex"), randomBytes(16).toString("hex")];
  const server = createServer();
  await once(server.listen(port, LOOPBACK), "listening").catch((error: unknown) => {
    throw new Error(`The set-up page cannot be served: ${messageOf(error)}. Choose another \`--port\`.`);
  });
  const origin = `http://${LOOPBACK}:${z.object({ port: z.int() }).parse(server.address()).port}`;
  const { answers, fixedUrl, gitUrl } = options;
  const spending = new AbortController();
  let latest: Promise<Redemption | undefined> = Promise.resolve(undefined);

  /** One at a time, so that a reload neither spends a second code nor hides the first one's result. */
  const redeemOnce = (temporaryCode: string): Promise<Redemption> => {
    const next = latest.then((last) => (last && last.kind !== "unredeemed" ? last : options.redeem(temporaryCode)));
    latest = next;
    return next;
  };

  const router = new Hono()
    .use(
      // No `form-action`: it would also stop GitHub's redirect to an organisation's own sign-in.
      secureHeaders({
        contentSecurityPolicy: {
          defaultSrc: ["'none'"],
          styleSrc: [STYLE_SOURCE],
          imgSrc: ["data:"],
          baseUri: ["'none'"],
          frameAncestors: ["'none'"],
        },
        referrerPolicy: "strict-origin",
      }),
    )
    .get(RETURN_PATH, async (context) => {
      const { code: temporaryCode, state: returned = "" } = context.req.query();
      if (!temporaryCode || !(await timingSafeEqual(returned, state))) return context.notFound();
      const result = await redeemOnce(temporaryCode);
      if (result.kind === "unredeemed") return context.html(problemPage(result.problems), 502);
      spending.abort();
      context.header("connection", "close");
      if (result.kind !== "saved") return context.html(problemPage(result.problems), 500);
      return context.html(finishedPage(result.steps, result.installUrl));
    })
    .on(["GET", "POST"], "/:secret", bodyLimit({ maxSize: 16 * 1024 }), async (context) => {
      if (!(await timingSafeEqual(context.req.param("secret"), secret))) return context.notFound();
      if (context.req.method !== "POST") return context.html(questionsPage(answers, fixedUrl !== undefined, []));
      const typed = { ...Form.parse(await context.req.parseBody()), ...(fixedUrl && { url: fixedUrl }) };
      const choices = choicesFrom(typed, gitUrl);
      if (!choices.ok) return context.html(questionsPage(typed, fixedUrl !== undefined, choices.problems), 422);
      const action = `${newAppUrl(gitUrl, choices.value.organization)}?state=${state}`;
      // Through `ssh -L`, the browser may know this page by another port.
      const redirectUrl = new URL(RETURN_PATH, context.req.url).href;
      return context.html(reviewPage(choices.value, action, manifestFor(choices.value, redirectUrl)));
    })
    .notFound((context) => context.html(problemPage([WRONG_ADDRESS]), 404));
  const handle = getRequestListener(router.fetch, { overrideGlobalObjects: false });
  server.on("request", (request, response) => void handle(request, response));

  return {
    url: `${origin}/${secret}`,
    spent: once(spending.signal, "abort"),
    async close() {
      const closed = once(server.close(), "close");
      await latest;
      // A browser keeps spare connections open.
      const deadline = setTimeout(() => server.closeAllConnections(), LAST_PAGE_MS);
      await closed;
      clearTimeout(deadline);
      return latest;
    },
  };
}
