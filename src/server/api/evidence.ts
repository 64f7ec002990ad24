import { Hono } from "hono";
import { code, didYouMean, shorten } from "../../domain/text/text.ts";
import type { EvidenceReply, KeysReply } from "../../protocol/evidence/format.ts";
import { publicKeys } from "../../protocol/evidence/signature.ts";
import { applyEntries } from "../queries/apply-entries.ts";
import { exportEvidence } from "../queries/evidence.ts";
import type { Services } from "../services.ts";
import { findRepository } from "./middleware.ts";

export function evidenceRoutes(services: Pick<Services, "store" | "artifacts" | "settings">): Hono {
  const found = findRepository(services);
  return new Hono()
    .get("/evidence-keys", (context) => context.json({ keys: publicKeys(services.settings.keys) } satisfies KeysReply))
    .get("/repos/:owner/:repo/evidence", found, async (context) => {
      const { repository } = context.var;
      const name = context.req.query("apply") ?? "";
      const { apply, stacks, ...read } = await applyEntries(services.store.audit, repository.id, name);
      if (apply === undefined) {
        const sentences = [
          `The audit log has no apply whose run, plan or stack is ${code(shorten(name, 120))}.`,
          didYouMean(name, stacks),
          read.audit.faults.length > 0 ? "The log does not verify: run `planlock audit verify`." : "",
          "`planlock evidence list` shows those that retention has kept.",
        ];
        return context.json({ error: sentences.filter(Boolean).join(" ") }, 404);
      }
      const evidence = await exportEvidence(services, repository, apply, read);
      const files = Object.fromEntries([...evidence.files].map(([file, bytes]) => [file, bytes.toString("base64")]));
      context.header("cache-control", "no-store");
      return context.json({ manifest: evidence.manifest, files } satisfies EvidenceReply);
    });
}
