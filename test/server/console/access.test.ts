import { expect, test } from "vitest";
import { slugOf } from "../../../src/server/comments/addresses.ts";
import { ROUTES } from "../../../src/server/console/pages.ts";
import { returnAddress } from "../../../src/server/console/sign-in.ts";
import { cookiesOf, signIn, signInSteps } from "../../support/console.mjs";
import { freePort, Program } from "../../support/installation.mjs";
import {
  applied,
  checks,
  createApplyGate,
  newRepository,
  planIdOf,
  everythingStored,
  until,
  useInstallation,
  value,
} from "../../support/scenario.ts";

const installation = useInstallation({ database: "postgres", console: true, env: { PLANLOCK_ACCESS_SECONDS: "0.1" } });
const manual = { redirect: "manual" };

function pathsFor(fullName, planId, access = ["signed-in", "read", "write"]) {
  const [owner, repo] = fullName.split("/");
  const values = { owner, repo, number: 1, id: planId, slug: slugOf("vault") };
  return ROUTES.filter((route) => access.includes(route.access)).map(({ path }) =>
    path.replace(/:(\w+)(\{.*\})?/g, (_, name) => values[name]),
  );
}

async function answers(person, paths) {
  const responses = await Promise.all(paths.map((path) => person.get(path)));
  const texts = await Promise.all(responses.map((response) => response.text()));
  return {
    statuses: [...new Set(responses.map(({ status }) => status))].toSorted((a, b) => a - b),
    text: texts.join("\n"),
  };
}

test("each route gives a person only what GitHub lets them see", async () => {
  const [theirs, ours] = [await newRepository(installation, {}, "classified"), await newRepository(installation)];
  ours.repo.setRole("outsider", "admin");
  const output = 'output "address" { value = "OUTPUT-VALUE" }';
  const pull = await theirs.open(theirs.stack("vault", value("setting", "ATTRIBUTE-VALUE"), output));
  await checks(await ours.open({ "a.md": "x" }), "success", "success");
  await applied(pull);
  const planId = planIdOf(pull, "vault");
  const applyGate = await createApplyGate("gate");
  const running = await theirs.open(theirs.stack("vault-two", applyGate.code));
  await checks(running, "success", "action_required");
  await running.review("reviewer", "APPROVED");
  await running.comment("author", "/apply");
  await applyGate.entered();
  const [writer, reader, outsider] = await Promise.all(
    ["author", "reader", "outsider"].map((login) => signIn(installation, login)),
  );
  const paths = (...access) => pathsFor(theirs.fullName, planId, access);

  const whole = await answers(writer, paths("signed-in", "read", "write"));
  expect(whole.statuses).toEqual([200, 302]);
  for (const text of ["ATTRIBUTE-VALUE", "OUTPUT-VALUE", "$ tofu plan", "vault-two"])
    expect(whole.text).toContain(text);

  const read = await answers(reader, paths("signed-in", "read"));
  expect([read.statuses, read.text.includes("vault-two")]).toEqual([[200], true]);
  expect(read.text).not.toMatch(/-VALUE|\/plans\/|\/runs\//);
  expect((await reader.json("/queue")).workers).toBeNull();
  expect((await writer.json("/queue")).workers).toMatchObject([{ standing: "serving" }]);
  expect((await answers(reader, paths("write"))).statuses).toEqual([403]);

  const closed = await answers(outsider, paths("read", "write"));
  expect(closed.statuses).toEqual([404]);
  expect(closed).toEqual(await answers(outsider, pathsFor("acme/none", planId, ["read", "write"])));
  const borrowed = await answers(outsider, pathsFor(ours.fullName, planId));
  expect(borrowed.text).toContain(ours.fullName);
  expect(borrowed.text).not.toMatch(/classified|vault|-VALUE|\$ tofu/);

  const stranger = { get: (path) => fetch(installation.urls[0] + path, manual) };
  const signedOut = await answers(
    stranger,
    paths("signed-in", "read", "write").filter((path) => path !== "/"),
  );
  expect(signedOut.statuses).toEqual([302, 401]);
  expect(signedOut.text).not.toMatch(/vault|-VALUE/);
  for (const method of ["POST", "PUT", "DELETE"])
    expect((await writer.get(`/repos/${theirs.fullName}/pulls/1`, { method })).status).toBe(405);

  theirs.repo.setRole("author", "read");
  await until(
    "the diff is closed to them",
    async () => (await answers(writer, paths("write"))).statuses.join() === "403",
  );
  installation.github.revokeAuthorization("author");
  await until("their session ends", async () => (await writer.get("/api/v1/console/repos")).status === 401);
  expect(await everythingStored(installation)).not.toMatch(new RegExp(`ghu_|-VALUE|${reader.cookie.split("=")[1]}`));
  applyGate.open();
});

test("a sign-in finishes once, and only in the browser that began it", async () => {
  await newRepository(installation);
  const { callback, cookie } = await signInSteps(installation, "author", "/queue?a=1");
  const finish = (cookies) => fetch(callback, { ...manual, headers: { cookie: cookies } });
  expect((await finish((await signInSteps(installation, "author")).cookie)).status).toBe(400);
  const finished = await finish(cookie);
  expect(finished.headers.get("location")).toBe(`${installation.urls[0]}/queue?a=1`);
  expect(finished.headers.getSetCookie().at(-1)).toMatch(/^planlock-session=.*HttpOnly; SameSite=Lax/);
  expect(await (await finish(cookie)).text()).toContain("was used already");

  const refused = await signInSteps(installation, undefined);
  expect(await (await fetch(refused.callback, { headers: { cookie: refused.cookie } })).text()).toContain(
    "did not authorize",
  );

  const send = (path, origin, method) =>
    fetch(installation.urls[0] + path, { ...manual, method, headers: { cookie: cookiesOf(finished), origin } });
  expect((await send("/auth/logout", "https://example.com", "POST")).status).toBe(403);
  expect((await send("/queue", "", "GET")).status).toBe(200);
  expect((await send("/auth/logout", installation.urls[0], "POST")).status).toBe(303);
  expect((await send("/queue", "", "GET")).status).toBe(302);
});

test("someone whom GitHub does not send back is told that a private App is for members, and can try again", async () => {
  const login = (cookie) =>
    fetch(`${installation.urls[0]}/auth/login?return=/queue`, { ...manual, headers: { cookie } });
  expect(await (await fetch(installation.urls[0])).text()).toContain("refuses outside collaborators");
  const cookie = cookiesOf(await login(""));
  const explained = await until("GitHub has had time to answer", async () => {
    const response = await login(cookie);
    return response.status !== 302 && response;
  });
  expect(await explained.text()).toMatch(/did not send you back.*refuses outside collaborators.*return=.*%2Fqueue/s);
  expect(explained.headers.getSetCookie()).toEqual([expect.stringMatching(/^planlock-away=;/)]);
});

test.each(["https://example.com/", "//example.com/", "/\\example.com", "javascript:alert(1)", "/auth/logout"])(
  "a sign-in does not return to %s",
  (wanted) => expect(returnAddress("https://planlock.test", wanted)).toBe("https://planlock.test/"),
);

test("without OAuth settings the console is off, also for someone who is signed in elsewhere", async () => {
  const { fullName } = await newRepository(installation);
  const { cookie } = await signIn(installation, "author");
  const env = {
    ...installation.servers[0].env,
    GITHUB_CLIENT_ID: "",
    GITHUB_CLIENT_SECRET: "",
    PORT: String(await freePort()),
  };
  const server = new Program(["server"], env, "is listening");
  installation.servers.push(server);
  await server.start();
  await until("it is ready", async () => (await fetch(`http://127.0.0.1:${env.PORT}/readyz`)).ok);
  const visitor = { get: (path) => fetch(`http://127.0.0.1:${env.PORT}${path}`, { ...manual, headers: { cookie } }) };
  const { statuses, text } = await answers(visitor, [...pathsFor(fullName, "0123456789ab"), "/auth/login"]);
  expect([statuses, text.includes("The console is off")]).toEqual([[404], true]);
});
