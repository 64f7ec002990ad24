import { readFileSync } from "node:fs";
import { Ajv, type ValidateFunction } from "ajv";
import addFormats from "ajv-formats";
import type { Exchange, Webhook } from "./github/stand-in.ts";

interface Operation {
  query: string[];
  request?: { required: boolean; fields: string[] };
  /** Null for a response without a body. */
  responses: Record<string, object | null>;
}

export const extracted: {
  operations: Record<string, Operation>;
  webhooks: Record<string, object>;
  unsentWebhooks: Record<string, object>;
} = JSON.parse(readFileSync(new URL("../fixtures/github-schemas/schemas.json", import.meta.url), "utf8"));

// Compiling costs far more than validating, so each schema is compiled at its first use, once, and unoptimized.
const ajv = new Ajv({
  strict: false,
  meta: false,
  validateSchema: false,
  inlineRefs: false,
  code: { optimize: false },
});
addFormats.default(ajv);
ajv.addFormat("repo.nwo", /^[^/]+\/[^/]+$/);
ajv.addSchema(extracted, "github");

/** GitHub's GraphQL API is not in its OpenAPI description; the stand-in itself refuses any query but the one it knows. */
const GRAPHQL_FIELDS = ["query", "variables", "operationName"];

/** Where requests, responses and webhooks depart from GitHub's schemas. An injected fault's response is exempt. */
export function schemaViolations(github: { traffic: readonly Exchange[]; webhooks: readonly Webhook[] }): string[] {
  const violations = [
    ...github.traffic.flatMap((exchange) =>
      exchangeViolations(exchange).map((violation) => `${exchange.method} ${exchange.route}: ${violation}`),
    ),
    ...github.webhooks.flatMap(webhookViolations),
  ];
  return [...new Set(violations)];
}

function exchangeViolations(exchange: Exchange): string[] {
  if (exchange.route === "/graphql") return unknown("request field", exchange.requestBody, GRAPHQL_FIELDS);
  const name = `${exchange.method} ${exchange.route}`;
  const operation = extracted.operations[name];
  if (!operation) return ["unknown operation"];
  return [
    ...unknown("query parameter", exchange.query, operation.query),
    ...requestViolations(name, operation, exchange.requestBody),
    ...(exchange.injected ? [] : responseViolations(name, operation, exchange)),
  ];
}

function requestViolations(name: string, { request }: Operation, body: unknown): string[] {
  if (body === undefined) return request?.required ? ["request has no body"] : [];
  // The schemas allow any extra field, and GitHub ignores it: a misspelt one would fail silently.
  const misspelt = unknown("request field", body, request?.fields ?? []);
  return request ? [...misspelt, ...check("request", ["operations", name, "request", "schema"], body)] : misspelt;
}

function responseViolations(name: string, { responses }: Operation, { status, responseBody }: Exchange): string[] {
  const subject = `response ${status}`;
  // Any read may be conditional, though few operations list the answer.
  if (status === 304 && responseBody === undefined) return [];
  if (responses[status]) return check(subject, ["operations", name, "responses", String(status)], responseBody);
  // Any operation can answer 401, 403, 404 or 422, though few of them list it.
  if (status >= 400) return check(subject, ["error"], responseBody);
  if (!(status in responses)) return [`${subject} is not documented`];
  return responseBody === undefined ? [] : [`${subject} should have no body`];
}

function webhookViolations({ event, action, payload }: Webhook): string[] {
  const name = action === undefined ? event : `${event}.${action}`;
  return name in extracted.webhooks
    ? check(`webhook ${name}`, ["webhooks", name], payload)
    : [`unknown webhook ${name}`];
}

function unknown(kind: string, object: unknown, known: readonly string[]): string[] {
  const names = typeof object === "object" && object !== null ? Object.keys(object) : [];
  return names.filter((name) => !known.includes(name)).map((name) => `unknown ${kind} ${name}`);
}

function check(subject: string, path: readonly string[], value: unknown): string[] {
  const pointer = path.map((key) => encodeURIComponent(key.replaceAll("/", "~1"))).join("/");
  const validate: ValidateFunction | undefined = ajv.getSchema(`github#/${pointer}`);
  if (!validate) throw new Error(`No schema was extracted at ${path.join(" ")}.`);
  return validate(value) ? [] : [ajv.errorsText(validate.errors, { dataVar: subject })];
}
