import { admits } from "../../../src/config/repository/binaries.ts";
import { type Checked, refusal } from "../../../src/domain/text/problem.ts";
import { code } from "../../../src/domain/text/text.ts";
import { parseVersion, type Version, versionLabel } from "../../engines/binary.ts";
import type { Session } from "./session.ts";

/** Asked as every other command is, since an engine or a wrapper may run another release than it was given. */
async function ask(session: Session, signal: AbortSignal): Promise<Checked<Version>> {
  const result = await session.run("version", [], signal);
  const remedy = "Check that its `version` command works where the stack runs.";
  if (result.exit.kind === "engine-failed") return { ok: false, problems: session.explain(result, remedy) };
  const version = parseVersion(result.plain);
  if (version !== undefined) return { ok: true, value: version };
  const summary = "The stack's binary did not say which OpenTofu or Terraform release it is.";
  return refusal(summary, remedy);
}

export async function versionOf(session: Session, signal: AbortSignal): Promise<Checked<Version>> {
  const { tools, log } = session.site;
  const found =
    tools.version === undefined ? await ask(session, signal) : ({ ok: true, value: tools.version } as const);
  if (!found.ok) return found;
  const version = found.value;
  if (tools.version !== undefined) log.write(`Using ${versionLabel(version)}`);
  const pinned = tools.choice.settings.binaryVersion;
  if (pinned === undefined || admits(pinned, version.number)) return { ok: true, value: version };
  const summary = `The stack is pinned to version ${code(pinned)}, and what ran is ${code(versionLabel(version))}.`;
  return refusal(summary, "Have its `binary` or `engine` run that version, or change the pin.");
}
