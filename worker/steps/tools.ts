import type { Stack } from "../../src/domain/stacks/stack.ts";
import type { Attempt } from "../drivers/driver.ts";
import { MAX_COMMITTED_ENGINE_BYTES } from "../engines/find-engine.ts";
import type { ToolsetRequest } from "../engines/toolset-builder.ts";
import type { Toolset } from "../engines/toolset.ts";
import { readBlobs } from "../../src/discovery/git/git-objects.ts";
import type { RunPaths } from "../run-directory/run-paths.ts";
import type { Facilities, Run } from "../runs/run.ts";

/** `recorded` is the engine that made the plan which is to be applied. */
export function equip(
  { stack, ...past }: { stack: Stack } & Pick<ToolsetRequest, "recorded" | "lastApply">,
  paths: RunPaths,
  { remote, log, interruption: { signal } }: Run,
  { supplies, git }: Facilities,
): Promise<Attempt<Toolset>> {
  const readTrusted = (path: string): Promise<Buffer | undefined> =>
    git.use(remote, signal, async (repository) => {
      await repository.fetch([stack.code.rules]);
      const tree = await repository.list(stack.code.rules);
      const entry = tree.ok ? tree.value.get(path) : undefined;
      const isPlain = entry?.kind === "file" || entry?.kind === "executable";
      if (!isPlain || entry.size > MAX_COMMITTED_ENGINE_BYTES) return undefined;
      return (await readBlobs(repository.git, [entry.hash]))[0];
    });
  const say = (line: string): void => log.write(line);
  return supplies.build({ stack, paths, ...past, github: remote.cloneUrl, readTrusted, say, signal });
}
