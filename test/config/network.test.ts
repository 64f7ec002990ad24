import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { engineSettings } from "../../src/config/environment/environment.ts";
import { githubAddresses } from "../../src/config/environment/server-settings.ts";
import { authorityBundle } from "../../src/config/network/authorities.ts";
import { proxyFor, proxyProblems } from "../../src/config/network/proxy.ts";
import { RunNetwork } from "../../worker/network/run-network.ts";
import { transfer } from "../../worker/network/transfer.ts";
import { scratch } from "../toolchain/scratch.ts";

test.each([
  ["acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"],
  ["API.Acme.ghe.com", "https://api.acme.ghe.com", "https://acme.ghe.com"],
  ["api.ghe.com", "https://api.api.ghe.com", "https://api.ghe.com"],
  ["github.com", "https://api.github.com", "https://github.com"],
  ["acme.ghe.com.test", "https://acme.ghe.com.test/api/v3", "https://acme.ghe.com.test"],
  ["api.acme.test", "https://api.acme.test/api/v3", "https://api.acme.test"],
])("GHE_HOST=%s has its API at %s", (GHE_HOST, apiUrl, gitUrl) => {
  expect(githubAddresses({ GHE_HOST }).value).toEqual({ apiUrl, gitUrl });
  expect(engineSettings({ GHE_HOST }).gitUrl).toBe(gitUrl);
});

test.each([
  ["https://a.test", "", true],
  ["http://a.test", "", false],
  ["https://a.test", "*", false],
  ["https://a.test", "b.test, A.test", false],
  ["https://x.a.test", "a.test", false],
  ["https://a.test.", "*.a.test", false],
  ["https://xa.test", ".a.test", true],
  ["https://a.test", "a.test:443", false],
  ["https://a.test:8443", "a.test:443", true],
  ["https://10.1.2.3", "10.0.0.0/8", false],
  ["https://11.1.2.3", "10.0.0.0/8,2.3,11.0.0.0/99", true],
  ["https://[fd00::1]", "fd00::/8", false],
  ["https://[fd00::1]:8", "[fd00::1]:8", false],
  ...["localhost", "127.0.0.2", "[::1]", "169.254.170.2"].map((host) => [`https://${host}`, "", false]),
])("with only HTTPS_PROXY, %s with NO_PROXY=%s takes the proxy: %s", (url, NO_PROXY, takes) => {
  expect(proxyFor(new URL(url), { HTTPS_PROXY: "proxy.test", NO_PROXY })?.origin).toBe(
    takes ? "http://proxy.test:80" : undefined,
  );
});

test("lower case wins, a password is decoded, and an address that is not valid is refused without being quoted", () => {
  const url = new URL("https://a.test");
  expect(proxyFor(url, { HTTPS_PROXY: "other.test", https_proxy: "https://me:p%40ss@proxy.test/" })).toMatchObject({
    origin: "https://proxy.test:443",
    authorization: `Basic ${btoa("me:p@ss")}`,
  });
  for (const HTTPS_PROXY of ["socks5://CANARY:1", "http://me:CANARY%@p.test", "http://me:1#CANARY@p.test"]) {
    expect(proxyProblems({ HTTPS_PROXY })).toEqual([
      { summary: "`HTTPS_PROXY` is not valid.", remedy: expect.not.stringContaining("CANARY") },
    ]);
    expect(() => proxyFor(url, { HTTPS_PROXY })).toThrow("`HTTPS_PROXY` is not valid");
  }
});

test("a stack keeps its own proxy, and its NO_PROXY adds to the worker's", async () => {
  const network = new RunNetwork({ HTTPS_PROXY: "proxy.test:3128", no_proxy: "a.test" });
  expect(await network.variables({}, { HTTP_PROXY: "own.test" })).toEqual({
    no_proxy: "127.0.0.1",
    NO_PROXY: "127.0.0.1",
  });
  expect(await network.variables({}, { NO_PROXY: "b.test" })).toEqual({
    https_proxy: "http://proxy.test:3128",
    HTTPS_PROXY: "http://proxy.test:3128",
    no_proxy: expect.stringMatching(/^b\.test,localhost,.*,a\.test$/),
    NO_PROXY: expect.stringMatching(/^b\.test,localhost,.*,a\.test$/),
  });
});

test("a private authority is added to the system's, without the key or the line endings of its file", async () => {
  const own = "-----BEGIN CERTIFICATE-----\nT1dO\n-----END CERTIFICATE-----";
  const file = join(await scratch(), "ca.pem");
  const key = "-----BEGIN PRIVATE KEY-----\nCANARY\n-----END PRIVATE KEY-----";
  await writeFile(file, `\uFEFF${own}\n${key}\n`.replaceAll("\n", "\r\n"));
  const bundle = authorityBundle({ NODE_EXTRA_CA_CERTS: file });
  expect([bundle.endsWith(`${own}\n`), bundle.includes("CANARY")]).toEqual([true, false]);
  const flat = bundle.replaceAll("\n", "");
  expect(rootCertificates.filter((root) => flat.includes(root.replaceAll("\n", ""))).length).toBeGreaterThan(50);
  expect(authorityBundle({})).toBeUndefined();
});

test("a download gives up on a proxy that never answers", async () => {
  const silent = createServer((socket) => socket.resume()).listen(0, "127.0.0.1");
  await once(silent, "listening");
  vi.stubEnv("https_proxy", `127.0.0.1:${silent.address().port}`);
  onTestFinished(() => void (vi.unstubAllEnvs(), silent.close()));
  const terms = { maxRedirects: 0, silenceMs: 200, explain: ({ kind }) => new Error(kind) };
  await expect(transfer(new URL("https://a.test"), terms, new AbortController().signal)).rejects.toThrow("late");
});
