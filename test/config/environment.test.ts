import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { operatorAccess } from "../../src/config/environment/environment.ts";
import { serverSettings } from "../../src/config/environment/server-settings.ts";

const pem = generateKeyPairSync("rsa", { modulusLength: 2048 })
  .privateKey.export({ type: "pkcs1", format: "pem" })
  .toString();
const [newest, older] = ["ab".repeat(32), "CD".repeat(32)];
const good = {
  APP_ID: "12",
  PRIVATE_KEY: pem,
  WEBHOOK_SECRET: "secret",
  DATABASE_URL: "file:database",
  REDIS_URL: "redis://localhost",
  PLANLOCK_KEY: newest,
};

test("the defaults are github.com and a local port, and an empty variable is unset", () => {
  const expected = { apiUrl: "https://api.github.com", gitUrl: "https://github.com", host: "localhost", port: 3000 };
  expect(serverSettings({ ...good, GHE_HOST: "", PORT: " " }).value).toMatchObject(expected);
  expect(serverSettings({ ...good, GHE_HOST: "git.acme.test:8443" }).value.apiUrl).toBe(
    "https://git.acme.test:8443/api/v3",
  );
});

test.each([pem.replaceAll("\n", "\\n"), pem.replaceAll("\n", "\r\n"), Buffer.from(pem).toString("base64")])(
  "the key in form %# is the same key",
  (form) => {
    expect(serverSettings({ ...good, PRIVATE_KEY: form }).value.privateKey).toBe(serverSettings(good).value.privateKey);
  },
);

test("keys are listed newest first", () => {
  const { value } = operatorAccess({
    PLANLOCK_KEY: `${newest}, ${older}\n`,
    PLANLOCK_URL: "http://server:3000/",
  });
  expect([value.keys.map((key) => key.toString("hex")), value.serverUrl]).toEqual([
    [newest, older.toLowerCase()],
    "http://server:3000",
  ]);
});

test("an operating command without the key asks for the servers', and not for a new one", () => {
  expect(operatorAccess({}).problems).toEqual([
    { summary: "`PLANLOCK_KEY` is not set.", remedy: "Set it to the value that the servers have." },
  ]);
  expect(operatorAccess({ PLANLOCK_KEY: "short" }).problems).toMatchObject([
    { summary: "`PLANLOCK_KEY` is not valid." },
  ]);
});

test.each([
  ["PLANLOCK_KEY", "canary"],
  ["APP_ID", "Iv1.canary"],
  ["PRIVATE_KEY", "canary"],
  ["REDIS_URL", "canary:6379"],
  ["DATABASE_URL", "canary:5432"],
  ["GHE_HOST", "https://canary.test"],
  ["PORT", "canary"],
  ["PLANLOCK_LEASE_SECONDS", "0"],
])("a wrong %s is named, and not repeated", (name, value) => {
  const { problems } = serverSettings({ ...good, [name]: value });
  expect(problems).toEqual([{ summary: expect.stringContaining(`\`${name}\``), remedy: expect.stringMatching(/\w/) }]);
  expect(JSON.stringify(problems)).not.toContain("canary");
});
