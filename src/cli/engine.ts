import { messageOf, printable } from "../domain/text/text.ts";
import { type Candidate, conformanceSuite } from "../engine/conformance.ts";

/** `planlock engine check`, for authors whose tests are not in JavaScript. */
export async function runEngineCheck(candidate: Candidate): Promise<number> {
  let failed = false;
  for (const { name, run } of conformanceSuite(candidate)) {
    const fault = await run().then(() => undefined, messageOf);
    const details = (fault?.trim().split("\n") ?? []).map((line) => `      ${printable(line)}\n`);
    process.stdout.write(`${fault === undefined ? "ok    " : "FAIL  "}${name}\n${details.join("")}`);
    failed ||= fault !== undefined;
  }
  return failed ? 1 : 0;
}
