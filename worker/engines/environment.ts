import { existsSync } from "node:fs";
import { delimiter } from "node:path";
import type { Environment } from "../../src/config/environment/environment.ts";
import type { OperatorSettings, ProviderMirror } from "../../src/config/operator/operator.ts";
import type { DiscoveryProcesses } from "../discovery-process/processes.ts";
import type { RunNetwork } from "../network/run-network.ts";
import { hasVersion1Layout, type RunPaths } from "../run-directory/run-paths.ts";
import { writeForRun } from "../run-directory/untrusted.ts";
import { hclLiteral } from "./hcl.ts";
import { toolPaths } from "./tools-directory.ts";

/** Where the binary runs. A worker runs other people's code; a laptop runs its owner's, with their credentials. */
export interface Host {
  kind: "worker" | "laptop";
  environment: Environment;
  operator: OperatorSettings;
  /** Absent on a laptop. */
  discovery?: DiscoveryProcesses;
  /** Absent on a laptop, whose own variables the tools get. */
  network?: RunNetwork;
}

/** They name a private certificate authority's files, which a sandbox therefore shows. */
export const CERTIFICATE_VARIABLES = ["SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"];
const INHERITED_ON_A_WORKER = new Set(["PATH", "TZ", "LANG", ...CERTIFICATE_VARIABLES]);
/** These would make a dry run differ from the real plan, or are of no use to it. */
const WITHHELD_ON_A_LAPTOP = /^(TF_CLI_ARGS(_.*)?|TF_(WORKSPACE|DATA_DIR)|PWD|PLANLOCK_(KEY|ENGINE_TOKEN))$/;

/** The workspace is selected by a command, which refuses to run under its variable. The others are Planlock's to set. */
const NOT_FROM_VALUES = /^(TF_WORKSPACE|PATH|HOME|TF_CLI_(ARGS(_.*)?|CONFIG_FILE)|TF_PLUGIN_CACHE_\w*)$/;

/** Naming a method, even `direct`, also turns off the search for providers among the stack's own files. */
function installationMethod(mirror: ProviderMirror | null): string {
  if (mirror === null) return "direct {}";
  return mirror.kind === "directory"
    ? `filesystem_mirror { path = ${hclLiteral(mirror.path)} }`
    : `network_mirror { url = ${hclLiteral(mirror.url)} }`;
}

/**
 * Writes the run's CLI config, and gives the whole environment of the binary. A secret wins over one of the stack's
 * plain `values`, and neither replaces Planlock's own settings.
 */
export async function prepareEnvironment(
  host: Host,
  paths: RunPaths,
  secrets: Readonly<Record<string, string>>,
  values: Readonly<Record<string, string>> = {},
): Promise<Record<string, string>> {
  const onWorker = host.kind === "worker";
  const environment: Record<string, string> = {};
  for (const [name, value] of Object.entries(host.environment)) {
    const passes = onWorker ? INHERITED_ON_A_WORKER.has(name) : !WITHHELD_ON_A_LAPTOP.test(name);
    if (passes && value !== undefined) environment[name] = value;
  }
  for (const [name, value] of Object.entries(values)) if (!NOT_FROM_VALUES.test(name)) environment[name] = value;
  Object.assign(environment, secrets, await host.network?.variables(paths, { ...values, ...secrets }));
  // So that an engine or a hook that calls a program by its name gets the version that was downloaded for the run.
  const { bin } = toolPaths(paths);
  if (existsSync(bin)) environment.PATH = [bin, environment.PATH ?? []].flat().join(delimiter);
  if (onWorker) environment.HOME = paths.home;
  const mirror = host.operator.providerMirror;
  if (onWorker || mirror !== null) {
    writeForRun(paths.cliConfig, `provider_installation {\n  ${installationMethod(mirror)}\n}\n`);
    environment.TF_CLI_CONFIG_FILE = paths.cliConfig;
  }
  return {
    ...environment,
    ...(hasVersion1Layout(paths) && { TF_DATA_DIR: paths.data }),
    TMPDIR: paths.temporary,
    TF_IN_AUTOMATION: "1",
    TF_INPUT: "0",
    CHECKPOINT_DISABLE: "1",
  };
}
