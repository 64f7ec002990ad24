// Rewrites planlock.schema.json and the reference in docs/reference/configuration.md. Run `npm run build` first.
import { readFileSync, writeFileSync } from "node:fs";

const at = (path) => new URL(`../${path}`, import.meta.url);
const { jsonSchema, withReference } = await import(at("dist/src/config/reference.js").href);

writeFileSync(
  at("docs/reference/configuration.md"),
  withReference(readFileSync(at("docs/reference/configuration.md"), "utf8")),
);
writeFileSync(at("planlock.schema.json"), jsonSchema());
