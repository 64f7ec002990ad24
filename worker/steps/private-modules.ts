import type { SshSource } from "../../src/config/operator/ssh-fields.ts";
import { GitUnreachable } from "../../src/discovery/git/git.ts";
import type { Checked } from "../../src/domain/text/problem.ts";
import type { Fetching } from "../drivers/driver.ts";
import { runsCodeInInit } from "../engines/bare-binary.ts";
import type { Toolset } from "../engines/toolset.ts";
import { faultName } from "../faults.ts";
import { moduleGitEnvironment } from "../modules/environment.ts";
import { startModuleProxy } from "../modules/module-proxy.ts";
import { type DeployKey, type SshRelay, startSshRelay } from "../modules/ssh-relay.ts";
import { workingPath } from "../packages/root.ts";
import type { SecretsRequest } from "../secrets/secrets.ts";
import type { WorkerContext } from "./context.ts";
import { give, type Step } from "./step.ts";

/** Undefined when the stack is granted no deploy key. */
async function openSshRelay({
  stack,
  directory: { paths },
  run: { remote, redactor, signal },
  services: { host, secrets },
}: WorkerContext): Promise<SshRelay | undefined> {
  function wanted({ key, knownHosts }: SshSource): SecretsRequest {
    const settings = { ...stack.settings, env: { key, knownHosts }, planEnv: {}, secretVars: {} };
    return { repository: remote, stack: { ...stack, settings }, phase: "plan", forSsh: true };
  }
  async function keyFor(source: SshSource): Promise<Checked<DeployKey>> {
    const resolved = await secrets.resolve(wanted(source), signal);
    if (!resolved.ok) return resolved;
    const { key = "", knownHosts = "" } = resolved.value.environment;
    redactor.add(key);
    return { ok: true, value: { key, knownHosts } };
  }
  const sources = host.operator.ssh.filter((source) => secrets.ungranted(wanted(source)).length === 0);
  if (sources.length === 0) return undefined;
  return startSshRelay({ sources, keyFor, directory: paths.control, path: host.environment.PATH ?? "" });
}

/** The `fetching` opens the ways to private modules for one download, and then shares the providers that it installed. */
export const allowPrivateModules: Step<WorkerContext & { tools: Toolset }, { fetching: Fetching }> = async (
  context,
) => {
  const { stack, directory, run, services, tools } = context;
  const fetching: Fetching = async (fetch) => {
    const proxy = await startModuleProxy(run.modules ?? { gitUrl: run.remote.cloneUrl, repositories: [], token: "" });
    let relay: SshRelay | undefined;
    let result;
    const limit = services.host.network?.limit;
    const withdrawals = [limit?.admit(proxy.port)];
    try {
      relay = await openSshRelay(context);
      if (relay !== undefined) withdrawals.push(limit?.admit(relay.port));
      run.redactor.add(...proxy.secrets, ...(relay?.secrets ?? []));
      result = await fetch(moduleGitEnvironment([...proxy.rewrites, ...(relay?.rewrites ?? [])]));
    } finally {
      for (const withdraw of withdrawals) withdraw?.();
      await Promise.all([proxy.close(), relay?.close()]);
    }
    if (!result.ok) {
      // The binary says only that a download failed.
      const outage = proxy.outage();
      if (outage !== undefined) throw new GitUnreachable(outage);
      const causes = relay?.problems() ?? [];
      return causes.length > 0 ? { ...result, problems: causes } : result;
    }
    const exposed = runsCodeInInit(tools, directory.paths);
    await services.providers?.addFrom(directory.paths, workingPath(stack), exposed).catch((fault: unknown) => {
      run.log.write(`The providers could not be added to plugin_cache_dir: ${faultName(fault)}`);
    });
    return result;
  };
  return give({ fetching });
};
