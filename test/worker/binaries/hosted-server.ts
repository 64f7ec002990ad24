import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:https";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { execa } from "execa";
import { Hono } from "hono";
import { onTestFinished } from "vitest";
import { scratch } from "../support/bench.ts";

export const API_TOKEN = "hosted-api-token";

/** The part of HCP Terraform's API that the binaries call for a workspace with local execution, over TLS on loopback. */
export async function startHosted(workspaces: Record<string, { mode: string; tags?: string[]; state?: string }>) {
  const directory = await scratch();
  const [key, certificate] = [join(directory, "key.pem"), join(directory, "ca.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=hosted -addext subjectAltName=IP:127.0.0.1";
  await execa("openssl", [...request.split(" "), "-keyout", key, "-out", certificate]);

  const unserved: string[] = [];
  const app = new Hono();
  const missing = (context) => context.json({ errors: [{ status: "404", title: "not found" }] }, 404);
  const described = (name) => ({
    id: `ws-${name}`,
    type: "workspaces",
    attributes: {
      name,
      "execution-mode": workspaces[name].mode,
      operations: workspaces[name].mode !== "local",
      "terraform-version": workspaces[name].mode === "local" ? "1.3.0" : "latest",
      "tag-names": workspaces[name].tags ?? [],
      permissions: { "can-queue-run": true, "can-queue-apply": true, "can-update": true },
    },
  });
  const version = (name) => ({
    id: `sv-${name}`,
    type: "state-versions",
    attributes: { "hosted-state-download-url": `https://${hostname}/api/states/${name}` },
  });
  const nameIn = (context) => context.req.param("id").slice("ws-".length);
  const page = { pagination: { "current-page": 1, "total-pages": 1 } };

  app.get("/.well-known/terraform.json", (context) =>
    context.json({ "tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/", "state.v2": "/api/v2/" }),
  );
  app.use("/api/*", async (context, next) => {
    context.header("TFP-API-Version", "2.6");
    return context.req.header("authorization") === `Bearer ${API_TOKEN}` ? next() : context.body(null, 401);
  });
  app.get("/api/states/:name", (context) => context.body(workspaces[context.req.param("name")].state));
  const api = app.basePath("/api/v2");
  api.get("/ping", (context) => context.body(null, 204));
  api.get("/organizations/acme/entitlement-set", (context) =>
    context.json({ data: { id: "org-acme", type: "entitlement-sets", attributes: { operations: true } } }),
  );
  api.get("/organizations/acme/workspaces", (context) => {
    const tags = context.req.query("search[tags]")?.split(",") ?? [];
    const names = Object.keys(workspaces).filter((name) => tags.every((tag) => workspaces[name].tags?.includes(tag)));
    return context.json({ data: names.map(described), meta: page });
  });
  api.get("/organizations/acme/workspaces/:name", (context) => {
    const name = context.req.param("name");
    return name in workspaces ? context.json({ data: described(name) }) : missing(context);
  });
  api.post("/organizations/acme/workspaces", async (context) => {
    const { data } = await context.req.json();
    const tags = data.relationships?.tags?.data?.map(({ attributes }) => attributes.name);
    workspaces[data.attributes.name] = { mode: "local", tags };
    return context.json({ data: described(data.attributes.name) }, 201);
  });
  api.on(["GET", "PATCH"], "/workspaces/:id", (context) => context.json({ data: described(nameIn(context)) }));
  api.post("/workspaces/:id/actions/:action", (context) => context.json({ data: described(nameIn(context)) }));
  api.get("/workspaces/:id/current-state-version", (context) =>
    workspaces[nameIn(context)].state ? context.json({ data: version(nameIn(context)) }) : missing(context),
  );
  api.get("/workspaces/:id/current-state-version-outputs", (context) => {
    const { state } = workspaces[nameIn(context)];
    const data = Object.entries(JSON.parse(state ?? "{}").outputs ?? {}).map(([name, { value, type }]) => ({
      id: `wsout-${name}`,
      type: "state-version-outputs",
      attributes: { name, value, sensitive: false, "detailed-type": type },
    }));
    return state ? context.json({ data, meta: page }) : missing(context);
  });
  api.post("/workspaces/:id/state-versions", async (context) => {
    const { state } = (await context.req.json()).data.attributes;
    // The answer by which a client knows to send the state inline.
    const detail = "param is missing or the value is empty: state";
    if (!state) return context.json({ errors: [{ status: "422", title: "invalid", detail }] }, 422);
    workspaces[nameIn(context)].state = Buffer.from(state, "base64").toString();
    return context.json({ data: version(nameIn(context)) }, 201);
  });
  app.notFound((context) => {
    unserved.push(`${context.req.method} ${context.req.path}`);
    return missing(context);
  });

  const options = { key: await readFile(key), cert: await readFile(certificate) };
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer(options, (incoming, outgoing) => void listener(incoming, outgoing));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const hostname = `127.0.0.1:${server.address().port}`;
  return { hostname, certificate, workspaces, unserved };
}
