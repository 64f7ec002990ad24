import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { azureVariables, gcpVariables } from "../../../worker/identity/clouds.ts";
import { lendMachineRole } from "../../../worker/identity/machine-role.ts";
import { startTokenEndpoint } from "../../../worker/identity/token-endpoint.ts";
import { TokenFiles } from "../../../worker/identity/token-files.ts";
import { issueCertificates } from "../../support/walled-network.ts";
import { scratch } from "../../toolchain/scratch.ts";

/*
 * The real binaries' own backends, which hold Google's and Azure's libraries, against answers that this file makes up.
 * It shows what they send for Planlock's files and variables, and not that the clouds accept it.
 */

const TENANT = "11111111-1111-1111-1111-111111111111";
const CLIENT = "22222222-2222-2222-2222-222222222222";
const PROVIDER = "projects/1/locations/global/workloadIdentityPools/pool/providers/planlock";
const LOGIN = `https://login.microsoftonline.com/${TENANT}`;
const part = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
const ACCESS = `${part({ alg: "none" })}.${part({ iat: 1, exp: 4e9 })}.x`;

const ANSWERS: [RegExp, object | string][] = [
  [/^sts\.googleapis\.com\/v1\/token/, { access_token: "federated", token_type: "Bearer", expires_in: 3600 }],
  [/^iamcredentials\..*:generateAccessToken/, { accessToken: "impersonated", expireTime: "2099-01-01T00:00:00Z" }],
  [/^storage\.googleapis\.com\/storage\/v1\/b\/states\/o\?/, {}],
  [/discovery\/instance/, { tenant_discovery_endpoint: `${LOGIN}/v2.0/.well-known/openid-configuration` }],
  [
    /openid-configuration/,
    {
      issuer: `${LOGIN}/v2.0`,
      token_endpoint: `${LOGIN}/oauth2/v2.0/token`,
      authorization_endpoint: `${LOGIN}/oauth2/v2.0/authorize`,
    },
  ],
  [/oauth2\/v2\.0\/token/, { access_token: ACCESS, token_type: "Bearer", expires_in: 3600 }],
  [/^states\.blob.*comp=list/, "<EnumerationResults><Blobs/><NextMarker/></EnumerationResults>"],
  [/^states\.blob.*\/a\.tfstate/, JSON.stringify({ version: 4, terraform_version: "1.0.0", serial: 1, lineage: "a" })],
];
const HOSTS = ["sts", "iamcredentials", "storage"]
  .map((name) => `${name}.googleapis.com`)
  .concat("login.microsoftonline.com", "states.blob.core.windows.net");

/** A proxy on loopback that answers every request itself, and forwards none. */
async function startClouds() {
  const directory = await scratch();
  const requests = [];
  async function serve(request, response) {
    const url = request.headers.host + request.url;
    requests.push({ url, bearer: request.headers.authorization, form: new URLSearchParams(await text(request)) });
    const [, body] = ANSWERS.find(([pattern]) => pattern.test(url)) ?? [];
    const type = typeof body === "object" ? "application/json" : "application/xml";
    response.writeHead(body === undefined ? 403 : 200, { "content-type": type });
    response.end(typeof body === "object" ? JSON.stringify(body) : body);
  }
  const sites = createSecureServer(await issueCertificates(directory, HOSTS), (...both) => void serve(...both));
  const proxy = createServer((_, response) => response.writeHead(404).end()).on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    sites.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const address = `127.0.0.1:${(proxy.address() as any).port}`;
  const fence = { HTTPS_PROXY: `http://${address}`, HTTP_PROXY: `http://${address}`, GCE_METADATA_HOST: address };

  async function init(binary: string, backend: string, variables: object) {
    await writeFile(join(directory, "main.tf"), `terraform {\n  backend ${backend}\n}\n`);
    const own = { PATH: process.env.PATH, HOME: directory, SSL_CERT_FILE: join(directory, "ca.pem") };
    const env = { ...own, ...fence, CHECKPOINT_DISABLE: "1", ...variables };
    return execa(binary, ["init", "-input=false"], { cwd: directory, env, extendEnv: false, reject: false, all: true });
  }
  const files = new TokenFiles({ root: directory, seenRoot: directory, tools: join(directory, "tools") } as any);
  return { directory, files, init, sent: (pattern: RegExp) => requests.find(({ url }) => pattern.test(url)) };
}

test.each(["tofu", "terraform"])("%s's gcs backend trades the token for the service account's", async (binary) => {
  const { files, init, sent } = await startClouds();
  const serviceAccount = "plan@shop.iam.gserviceaccount.com";
  const variables = gcpVariables({ token: "a.b.c", provider: PROVIDER, serviceAccount }, files);
  const { all } = await init(binary, '"gcs" {\n bucket = "states"\n}', variables);
  expect(Object.fromEntries(sent(/^sts/)?.form ?? []), all).toMatchObject({
    audience: `//iam.googleapis.com/${PROVIDER}`,
    subject_token: "a.b.c",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
  });
  expect(sent(/^iamcredentials/)).toMatchObject({
    url: expect.stringContaining(serviceAccount),
    bearer: "Bearer federated",
  });
  expect(sent(/^storage/).bearer).toBe("Bearer impersonated");
});

test.each(["tofu", "terraform"])(
  "%s's azurerm backend asks for the latest token, and records no client",
  async (binary) => {
    const { directory, files, init, sent } = await startClouds();
    const closing = new AbortController();
    onTestFinished(() => closing.abort());
    const endpoint = await startTokenEndpoint(() => "the.latest.token", closing.signal);
    const variables = azureVariables({ token: "the.first.token", tenantId: TENANT, clientId: CLIENT }, files, endpoint);
    const settings =
      'storage_account_name = "states"\n container_name = "states"\n key = "a.tfstate"\n use_azuread_auth = true';
    const { all, exitCode } = await init(binary, `"azurerm" {\n ${settings}\n}`, variables);
    expect(exitCode, all).toBe(0);
    const { form, url } = sent(/oauth2\/v2\.0\/token/);
    expect([url, form.get("client_id"), form.get("client_assertion")]).toEqual([
      expect.stringContaining(TENANT),
      CLIENT,
      "the.latest.token",
    ]);
    expect(sent(/^states\.blob/).bearer).toBe(`Bearer ${ACCESS}`);
    // A plan file copies this record, and its apply has another client.
    const recorded = await readFile(join(directory, ".terraform/terraform.tfstate"), "utf8");
    for (const value of [CLIENT, endpoint.secret, endpoint.url]) expect(recorded).not.toContain(value);
    expect((await fetch(endpoint.url, { headers: { authorization: "Bearer another" } })).status).toBe(401);
  },
);

test("a machine's role opens only its own endpoint, and one that the worker lacks is refused", async () => {
  const file = join(await scratch(), "token");
  await writeFile(file, "pod-token\n");
  const lend = (role, environment = {}): Promise<any> => lendMachineRole(role, environment, "0123456789ab");
  const pod = {
    AWS_CONTAINER_CREDENTIALS_FULL_URI: "http://[fd00:ec2::23]/v1/credentials",
    AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: file,
  };
  expect((await lend("eks-pod-identity", pod)).value).toMatchObject({
    files: { AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: "pod-token" },
    endpoint: { address: "fd00:ec2::23", port: 80 },
  });
  expect((await lend("gke")).value.endpoint).toEqual({ address: "169.254.169.254", port: 80 });
  const aks = (
    await lend("aks", { AZURE_CLIENT_ID: CLIENT, AZURE_TENANT_ID: TENANT, AZURE_FEDERATED_TOKEN_FILE: file })
  ).value;
  expect([aks.azure, aks.endpoint]).toEqual([{ token: "pod-token", tenantId: TENANT, clientId: CLIENT }, undefined]);
  expect((await lend("irsa", pod)).problems[0].summary).toContain("`AWS_ROLE_ARN` is not set");
  const gone = { AWS_ROLE_ARN: "arn", AWS_WEB_IDENTITY_TOKEN_FILE: `${file}.gone` };
  expect((await lend("irsa", gone)).problems[0].summary).toContain("`AWS_WEB_IDENTITY_TOKEN_FILE` cannot be read");
});
