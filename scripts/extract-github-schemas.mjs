// Extracts what the tests validate the stand-in against: the structure of its routes and webhooks in GitHub's
// OpenAPI descriptions. Those packages are over 400 MB, so they are not dependencies. After changing a route or an event:
//
//   npm install --prefix DIRECTORY @octokit/openapi@24.0.0 @octokit/openapi-webhooks@12.1.0
//   npm run build && node scripts/extract-github-schemas.mjs DIRECTORY
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const VERSIONS = { "@octokit/openapi": "24.0.0", "@octokit/openapi-webhooks": "12.1.0" };
const TARGET = join(import.meta.dirname, "../test/fixtures/github-schemas");

const KEPT = /^(type|enum|const|required|format|pattern|uniqueItems|(min|max)(imum|Length|Items|Properties))$/;
const DROPPED = /^(title|description|examples?|default|deprecated|readOnly|discriminator|nullable|x-.*)$/;

const [directory] = process.argv.slice(2);
if (!directory) fail("Usage: node scripts/extract-github-schemas.mjs DIRECTORY");
const { ROUTES, EVENTS } = await import(new URL("../dist/test/support/github/stand-in.js", import.meta.url).href);

/** By their JSON. Webhook schemas repeat the same objects inline many times, and each is compiled only once. */
const definitions = new Map();
const rest = load("@octokit/openapi");
const hooks = load("@octokit/openapi-webhooks");

const operations = Object.fromEntries(
  ROUTES.filter(({ route }) => route !== "/graphql").map((route) => [
    `${route.method} ${route.route}`,
    operation(route),
  ]),
);
const webhooks = Object.fromEntries(
  Object.entries(EVENTS)
    .flatMap(([event, { actions }]) => (actions.length > 0 ? actions.map((action) => `${event}.${action}`) : [event]))
    .map((name) => [name, content(hooks, hooks.webhooks[name.replace(/[._]/g, "-")].post.requestBody)]),
);
/** The other actions of those events. The stand-in has no cause to send them, but a server gets them. */
const unsentWebhooks = Object.fromEntries(
  Object.values(hooks.webhooks)
    .map(({ post }) => [post.operationId.replaceAll("-", "_").replace("/", "."), post.requestBody])
    .filter(([name]) => name.split(".")[0] in EVENTS && !(name in webhooks))
    .map(([name, body]) => [name, content(hooks, body)]),
);
const error = structure(rest, rest.components.schemas["basic-error"]);
const named = Object.fromEntries([...definitions].map(([json, name]) => [name, JSON.parse(json)]));

mkdirSync(TARGET, { recursive: true });
writeFileSync(
  join(TARGET, "schemas.json"),
  `{"version":1,\n"error":${JSON.stringify(error)},\n"operations":${lines(operations)},\n` +
    `"webhooks":${lines(webhooks)},\n"unsentWebhooks":${lines(unsentWebhooks)},\n"definitions":${lines(named)}}\n`,
);
writeFileSync(join(TARGET, "NOTICE"), notice());

function load(name) {
  const { version } = JSON.parse(read(name, "package.json"));
  if (version !== VERSIONS[name]) fail(`${directory} has ${name} ${version}. Install ${name}@${VERSIONS[name]}.`);
  return JSON.parse(read(name, "generated/api.github.com.json"));
}

function read(name, file) {
  try {
    return readFileSync(join(directory, "node_modules", name, file), "utf8");
  } catch (cause) {
    return fail(`${cause.message}\nRun: npm install --prefix ${directory} ${name}@${VERSIONS[name]}`);
  }
}

function operation({ method, route }) {
  const found = rest.paths[route]?.[method.toLowerCase()] ?? fail(`GitHub has no operation ${method} ${route}.`);
  const parameters = (found.parameters ?? []).map((parameter) => follow(rest, parameter));
  const request = found.requestBody && follow(rest, found.requestBody);
  return {
    query: parameters.filter((parameter) => parameter.in === "query").map(({ name }) => name),
    request: request && {
      required: request.required === true,
      fields: Object.keys(follow(rest, request.content["application/json"].schema).properties),
      schema: content(rest, request),
    },
    responses: mapValues(found.responses, (response) => content(rest, response)),
  };
}

function content(document, message) {
  const schema = follow(document, message).content?.["application/json"]?.schema;
  return schema ? structure(document, schema) : null;
}

function follow(document, node) {
  if (!node.$ref) return node;
  const keys = node.$ref.split("/").slice(1);
  return follow(
    document,
    keys.reduce((parent, key) => parent[key], document),
  );
}

/** Plain JSON Schema from either OpenAPI dialect. A keyword that is not known stops the script: it may constrain. */
function structure(document, node) {
  if (typeof node === "boolean") return node;
  const source = follow(document, node);
  const nested = (child) => structure(document, child);
  const schema = {};
  for (const keyword of Object.keys(source).toSorted()) {
    const value = source[keyword];
    if (keyword === "properties") schema[keyword] = mapValues(value, nested);
    else if (/^(items|additionalProperties|not)$/.test(keyword)) schema[keyword] = nested(value);
    else if (/^(all|any|one)Of$/.test(keyword)) schema[keyword] = value.map(nested);
    else if (KEPT.test(keyword)) schema[keyword] = value;
    else if (!DROPPED.test(keyword)) fail(`Unknown schema keyword ${keyword}.`);
  }
  const shared = schema.properties ? define(schema) : schema;
  if (!source.nullable && !node.nullable) return shared;
  const isScalar = typeof shared.type === "string" && Object.keys(shared).every((key) => /^(type|format)$/.test(key));
  return isScalar ? { ...shared, type: [shared.type, "null"] } : { anyOf: [{ type: "null" }, shared] };
}

function define(schema) {
  const json = JSON.stringify(schema);
  if (!definitions.has(json)) definitions.set(json, `d${definitions.size}`);
  return { $ref: `#/definitions/${definitions.get(json)}` };
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

function lines(object) {
  const entries = Object.entries(object).map(([key, value]) => `${JSON.stringify(key)}:${JSON.stringify(value)}`);
  return `{\n${entries.join(",\n")}\n}`;
}

function notice() {
  const origins = Object.entries(VERSIONS).map(([name, version]) => `- ${name} ${version}`);
  const licences = new Set(Object.keys(VERSIONS).map((name) => read(name, "LICENSE").trim()));
  return [
    "schemas.json is written by scripts/extract-github-schemas.mjs. Do not edit it.",
    "It is the structural subset, for the stand-in's routes and events, of generated/api.github.com.json in:",
    origins.join("\n"),
    "Both packages carry GitHub's OpenAPI descriptions under the MIT licence:",
    [...licences].join("\n\n"),
    "queries.json is written by scripts/extract-github-queries.mjs. It has the types of the fields that Planlock's\n" +
      "queries select, from @octokit/graphql-schema, which is under the MIT licence too.\n",
  ].join("\n\n");
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
