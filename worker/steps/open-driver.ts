import type { EngineUsed } from "../../src/domain/stacks/engine.ts";
import type { LastApply } from "../../src/domain/states/lineage.ts";
import type { Stack } from "../../src/domain/stacks/stack.ts";
import type { Given } from "../../src/protocol/runs/messages.ts";
import type { Attempt, Driver } from "../drivers/driver.ts";
import { driverFor } from "../drivers/open.ts";
import { asPlanned } from "../drivers/binary-choice/programs-note.ts";
import { workingPath } from "../packages/root.ts";
import type { Wanted } from "../secrets/secrets.ts";
import type { RunDirectory } from "../run-directory/run-directory.ts";
import { equip } from "./tools.ts";
import { type Facilities, type Run, sealingFor } from "../runs/run.ts";
import { unsealGiven } from "../runs/sealed-outputs.ts";

interface Opening extends Pick<Wanted, "phase" | "planned"> {
  stack: Stack;
  given: Given;
  /** For an apply: the engine that made its plan. */
  recorded?: EngineUsed;
  lastApply?: LastApply | undefined;
}

interface Opened {
  driver: Driver;
  engine: EngineUsed | undefined;
  /** The secrets' values. */
  hidden: string[];
  secretVars: Record<string, string>;
}

/** Gives the checkout its programs, its secrets and its sandbox. */
export async function openDriver(
  { stack, phase, given: sealed, planned, recorded, lastApply }: Opening,
  directory: RunDirectory,
  run: Run,
  facilities: Facilities,
): Promise<Attempt<Opened>> {
  const { remote, redactor, log } = run;
  const { signal } = run.interruption;
  const { host, sandbox, secrets, providers } = facilities;
  const { paths } = directory;
  const given = unsealGiven(sealed, sealingFor(run, facilities));
  if (!given.ok) return given;
  const settings = phase === "apply" ? await asPlanned(stack.settings, paths) : stack.settings;
  const tools = await equip({ stack: { ...stack, settings }, recorded, lastApply }, paths, run, facilities);
  if (!tools.ok) return tools;
  const resolved = await secrets.resolve({ repository: remote, stack, phase, planned }, signal);
  if (!resolved.ok) return resolved;
  const { environment, variables, values } = resolved.value;
  redactor.add(...values);
  const inputs = Object.entries(variables).map(([name, value]) => [`TF_VAR_${name}`, value]);

  await providers?.lend(paths, workingPath(stack));
  const enclosure = await directory.enclose(sandbox, log, tools.value.needs);
  if (!enclosure.ok) return enclosure;
  const place = { host, paths, enclosure: enclosure.value, stackPath: workingPath(stack), settings: stack.settings };
  const site = { ...place, secrets: { ...environment, ...Object.fromEntries(inputs) }, redactor, log };
  const driver = await driverFor(stack, { ...site, given: given.value, tools: tools.value }, signal);
  if (!driver.ok) return driver;
  return {
    ok: true,
    value: { driver: driver.value, engine: tools.value.engine, hidden: values, secretVars: variables },
  };
}
