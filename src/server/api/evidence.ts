import { Hono } from "hono";
import { AuditFilter } from "../../domain/audit/audit-filter.ts";
import { resolveName } from "../../domain/commands/selection.ts";
import { code, didYouMean, shorten } from "../../domain/text/text.ts";
import type { AppliesReply, ApplyListing, EvidenceReply, KeysReply } from "../../protocol/evidence/format.ts";
import { publicKeys } from "../../protocol/evidence/signature.ts";
import { exportEvidence, listApplies } from "../queries/evidence.ts";
import type { Services } from "../services.ts";
import { badQuery, findRepository } from "./middleware.ts";

function pick(applies: readonly ApplyListing[], name: string): ApplyListing | undefined {
  const id = name.trim().toLowerCase();
  const stackId = resolveName(name, [...new Set(applies.map(({ stack }) => stack))]);
  return applies.find(({ run, plan }) => run === id || plan === id) ?? applies.find(({ stack }) => stack === stackId);
}

export function evidenceRoutes(services: Pick<Services, "store" | "artifacts" | "settings">): Hono {
  const found = findRepository(services);
  return new Hono()
    .get("/evidence-keys", (context) => context.json({ keys: publicKeys(services.settings.keys) } satisfies KeysReply))
    .get("/repos/:owner/:repo/applies", found, async (context) => {
      const { id } = context.var.repository;
      const filter = AuditFilter.safeParse(context.req.query());
      if (!filter.success) return badQuery(filter.error);
      return context.json((await listApplies(services, id, filter.data)) satisfies AppliesReply);
    })
    .get("/repos/:owner/:repo/evidence", found, async (context) => {
      const { repository } = context.var;
      const name = context.req.query("apply") ?? "";
      const { applies, faults } = await listApplies(services, repository.id);
      const apply = pick(applies, name);
      const evidence = apply && (await exportEvidence(services, repository, apply));
      if (evidence === undefined) {
        const sentences = [
          `The audit log has no apply whose run, plan or stack is ${code(shorten(name, 120))}.`,
          didYouMean(name, [...new Set(applies.map(({ stack }) => stack))]),
          faults.length > 0 ? "The log does not verify: run `planlock audit verify`." : "",
          "`planlock evidence list` shows those that retention has kept.",
        ];
        return context.json({ error: sentences.filter(Boolean).join(" ") }, 404);
      }
      const files = Object.fromEntries([...evidence.files].map(([file, bytes]) => [file, bytes.toString("base64")]));
      context.header("cache-control", "no-store");
      return context.json({ manifest: evidence.manifest, files } satisfies EvidenceReply);
    });
}
