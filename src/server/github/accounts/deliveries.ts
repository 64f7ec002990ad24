import { z } from "zod";
import { GitHubTime } from "../client/api.ts";
import type { GitHubApp } from "../client/app.ts";

const Delivery = z.object({
  /** An int64, which Octokit gives as a BigInt when it is large. */
  id: z.union([z.bigint(), z.number()]).transform(String),
  guid: z.string(),
  event: z.string(),
  action: z.string().nullable(),
  repository_id: z.number().nullish(),
  status_code: z.number(),
  delivered_at: GitHubTime,
});
export type Delivery = z.infer<typeof Delivery>;

const Sent = z.object({ request: z.object({ payload: z.unknown() }) });

export function hasFailed({ status_code }: Delivery): boolean {
  return status_code < 200 || status_code >= 400;
}

/** Newest first. */
export async function deliveriesSince(
  app: GitHubApp,
  since: number,
  limit: number,
  filter: { status?: "failure" } = {},
): Promise<Delivery[]> {
  const deliveries: Delivery[] = [];
  for await (const delivery of app.api.pages("GET /app/hook/deliveries", filter, z.array(Delivery))) {
    if (delivery.delivered_at < since || deliveries.length === limit) break;
    deliveries.push(delivery);
  }
  return deliveries;
}

/** Older Enterprise Servers ignore the filter. */
export async function failedDeliveries(app: GitHubApp, since: number, limit: number): Promise<Delivery[]> {
  return (await deliveriesSince(app, since, limit, { status: "failure" })).filter(hasFailed);
}

export async function deliveredPayload(app: GitHubApp, { id }: Delivery): Promise<unknown> {
  return (await app.api.call("GET /app/hook/deliveries/{delivery_id}", { delivery_id: id }, Sent)).request.payload;
}

export async function latestDelivery(app: GitHubApp): Promise<Delivery | undefined> {
  return (await app.api.call("GET /app/hook/deliveries", { per_page: 1 }, z.array(Delivery)))[0];
}

export async function redeliver(app: GitHubApp, { id }: Delivery): Promise<void> {
  await app.api.call("POST /app/hook/deliveries/{delivery_id}/attempts", { delivery_id: id }, z.unknown());
}
