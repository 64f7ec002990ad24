import { admits } from "../../../src/config/repository/binaries.ts";
import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { parseVersion, type Version, versionLabel } from "../../engines/binary.ts";
import type { Session } from "./session.ts";

/** Asked as every other command is, since an engine or a wrapper may run another release than it was given. */
export async function versionOf(session: Session): Promise<Checked<Version>> {
  const { tools, log } = session.site;
  let { version } = tools;
  if (version === undefined) {
    const result = await session.run("version", []);
    const remedy = "Check that its `version` command works where the stack runs.";
    if (result.exit.kind === "engine-failed") return session.explain(result, remedy);
    version = parseVersion(result.plain);
    if (!version) return refusal("The stack's binary did not say which OpenTofu or Terraform release it is.", remedy);
  } else log.write(`Using ${versionLabel(version)}`);
  const tooOld = await tools.choice.whyTooOld(version);
  if (tooOld !== undefined) return { ok: false, problems: [tooOld] };
  const pinned = tools.choice.settings.binaryVersion;
  if (pinned === undefined || admits(pinned, version.number)) return { ok: true, value: version };
  const summary = `The stack is pinned to version ${code(pinned)}, and what ran is ${code(versionLabel(version))}.`;
  return refusal(summary, "Have its `binary` or `engine` run that version, or change the pin.");
}
