import { z } from "zod";
import { timestamp } from "../clock.ts";
import { covers } from "../credentials.ts";
import { appJson, installationJson, type Json } from "../payloads/accounts.ts";
import { repositoryJson } from "../payloads/repositories.ts";
import { allows, grantsSchema, withMetadata } from "../permissions.ts";
import { sameName } from "../site.ts";
import type { Delivery } from "../webhooks.ts";
import { clientFault, failure, notFound, parsing, type Call, type Reply, type TokenCall } from "./call.ts";
import { link, paged, pageSize } from "./paging.ts";

export const tokenRequest = z.object({
  repositories: z.array(z.string()).max(500).default([]),
  repository_ids: z.array(z.int()).max(500).default([]),
  permissions: grantsSchema.optional(),
});

const deliveriesQuery = z.object({
  status: z.enum(["success", "failure"]).optional(),
  cursor: z
    .string()
    .regex(/^v1_\d+$/)
    .transform((cursor) => BigInt(cursor.slice(3)))
    .optional(),
});

/** [API apps/get-authenticated] */
export function getApp({ site }: Call): Reply {
  return { status: 200, body: { ...appJson(site), installations_count: site.installations.length } };
}

/** [API apps/create-from-manifest] */
export function convertManifest({ site, registrar, credentials, params }: Call): Reply {
  const pem = registrar.claim(params.code ?? "");
  const { client } = credentials.authorizations;
  if (pem === undefined || !client) return notFound();
  const secrets = { client_id: client.id, client_secret: client.secret, webhook_secret: site.app.webhookSecret, pem };
  return { status: 201, body: { ...appJson(site), ...secrets } };
}

/** [API apps/get-webhook-config-for-app] */
export function getHookConfig({ sender }: Call): Reply {
  const { url } = sender;
  if (url === undefined) return notFound();
  return { status: 200, body: { url, content_type: "json", secret: "********", insecure_ssl: "0" } };
}

/** [API apps/list-installations] */
export function listInstallations(call: Call): Reply {
  return paged(call, call.site.installations, (page) => page.map((each) => installationJson(call.site, each)));
}

/** [API apps/create-installation-access-token]. A suspended installation's 403 is from [R octokit/octokit.rb#1307]. */
export function createToken({ site, credentials, params, body }: Call): Reply {
  const installation = site.installations.find(({ id }) => String(id) === params.installation_id);
  if (!installation?.accepted) return notFound();
  if (installation.suspendedAt !== undefined) return failure(403, "This installation has been suspended");
  const granted = installation.accepted.permissions;
  return parsing(tokenRequest, body ?? {}, (request) => {
    const permissions = withMetadata(request.permissions ?? granted);
    if (!Object.entries(permissions).every(([name, level]) => allows(granted, `${name}:${level}`))) {
      return clientFault(422, "The permissions requested are not granted to this installation.");
    }
    const installed = site.repositories.filter((repository) => repository.installation === installation);
    const asked = [
      ...request.repository_ids.map((id) => installed.find((repository) => repository.id === id)),
      ...request.repositories.map((name) => installed.find((repository) => sameName(repository.name, name))),
    ];
    const found = asked.filter((repository) => repository !== undefined);
    if (found.length < asked.length) {
      return clientFault(422, "There is at least one repository that does not exist or is not accessible.");
    }
    const repositories = found.length > 0 ? found : undefined;
    const token = credentials.mint({ installation, permissions, repositories });
    return {
      status: 201,
      body: {
        token: token.secret,
        expires_at: timestamp(token.expiresAt),
        permissions,
        repository_selection: token.repositories ? "selected" : "all",
        repositories: token.repositories?.map((repository) => repositoryJson(site, repository)),
      },
    };
  });
}

/** [API apps/list-repos-accessible-to-installation] */
export function listTokenRepositories(call: TokenCall): Reply {
  const repositories = call.site.repositories.filter((repository) => covers(call.token, repository));
  return paged(call, repositories, (page) => ({
    total_count: repositories.length,
    repository_selection: call.token.repositories ? "selected" : "all",
    repositories: page.map((repository) => repositoryJson(call.site, repository)),
  }));
}

/**
 * A failed attempt stays in the list after its redelivery succeeds; only their guid connects the two
 * [API apps/list-webhook-deliveries].
 */
export function listDeliveries(call: Call): Reply {
  return parsing(deliveriesQuery, call.query, ({ status, cursor }) => {
    const deliveries = call.sender.deliveries
      .filter(({ id }) => cursor === undefined || id <= cursor)
      .filter(({ statusCode }) => status === undefined || status === (statusCode < 300 ? "success" : "failure"))
      .toReversed();
    const size = pageSize(call);
    const next = deliveries[size];
    return {
      status: 200,
      body: deliveries.slice(0, size).map(deliveryJson),
      headers: next ? { link: link(call, "next", "cursor", `v1_${next.id}`) } : undefined,
    };
  });
}

/** [API apps/redeliver-webhook-delivery] */
export function redeliver({ sender, params }: Call): Reply {
  const delivery = sender.deliveries.find(({ id }) => String(id) === params.delivery_id);
  return delivery ? { status: 202, body: {}, webhooksSent: sender.redeliver(delivery) } : clientFault(404, "Not Found");
}

export function deliveryJson(delivery: Delivery): Json {
  return {
    id: delivery.id,
    guid: delivery.webhook.guid,
    event: delivery.webhook.event,
    action: delivery.webhook.action ?? null,
    delivered_at: timestamp(delivery.deliveredAt),
    redelivery: delivery.redelivery,
    duration: delivery.seconds,
    status: delivery.status,
    status_code: delivery.statusCode,
    installation_id: delivery.repository.installation.id,
    repository_id: delivery.repository.id,
    throttled_at: null,
  };
}
