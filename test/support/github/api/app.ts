import { z } from "zod";
import { createToken, deliveryJson, tokenRequest } from "../../../../src/demo/github/api/app.ts";
import { clientFault, type Call, type Reply } from "../../../../src/demo/github/api/call.ts";
import type { Extras } from "../services.ts";

/** With the payload as it was sent [API apps/get-webhook-delivery]. */
export function getDelivery({ sender, params }: Call): Reply {
  const delivery = sender.deliveries.find(({ id }) => String(id) === params.delivery_id);
  if (!delivery) return clientFault(404, "Not Found");
  const [request, response] = [
    { headers: {}, payload: delivery.webhook.payload },
    { headers: null, payload: null },
  ];
  return { status: 200, body: { ...deliveryJson(delivery), request, response } };
}

/** A new token may not work at once. */
export function createLateToken(call: Call & Extras): Reply {
  const reply = createToken(call);
  const minted = z.object({ token: z.string() }).safeParse(reply.body).data;
  if (!minted) return reply;
  const { repositories, repository_ids: ids, permissions } = tokenRequest.parse(call.body ?? {});
  call.misbehaviour.tokenMinted(minted.token, repositories.length + ids.length > 0 || permissions !== undefined);
  return reply;
}
