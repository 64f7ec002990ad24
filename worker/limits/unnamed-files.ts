import { readdirSync, readFileSync, readlinkSync, type Stats, statSync } from "node:fs";
import { yieldToEventLoop } from "../../src/discovery/pacing.ts";
import { quietly } from "../engines/processes.ts";
import { asRunUser } from "./as-run-user.ts";
import { bytesOf, fileSystemOf, type FileUsage } from "./file-system.ts";
import type { RunProcess } from "./run-processes.ts";

/** Each tmpfs that a process sees, by its device, with a path that leads to it from here. */
function tmpfsMountsOf(pid: number | "self"): Map<string, string> {
  const text = quietly(() => readFileSync(`/proc/${pid}/mountinfo`, "utf8")) ?? "";
  const mounts = new Map<string, string>();
  for (const line of text.split("\n").filter((each) => each.includes(" - tmpfs "))) {
    const [, , device = "", , point = ""] = line.split(" ");
    const path = point.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
    if (!mounts.has(device)) mounts.set(device, `/proc/${pid}/root${path}`);
  }
  return mounts;
}

/** As `mountinfo` spells it. A tmpfs has the major number 0, and its minor's upper bits lie above the major's twelve. */
function deviceOf({ dev }: Stats): string {
  return `${(dev >>> 8) & 0xfff}:${(dev & 0xff) | ((dev >>> 12) & 0xfff00)}`;
}

const statOf = (path: string): Stats | undefined => quietly(() => statSync(path, { throwIfNoEntry: false }));
const namespaceOf = (pid: number | "self"): string | undefined => quietly(() => readlinkSync(`/proc/${pid}/ns/mnt`));

/**
 * What a run holds that no walk of the machine's directories finds: a tmpfs of its own, such as bubblewrap's /dev/shm,
 * a memfd, and a file that is deleted but still open.
 */
export async function unnamedFiles(
  processes: readonly RunProcess[],
  uid: number | undefined,
  signal: AbortSignal,
): Promise<FileUsage> {
  const usage = { disk: 0, memory: 0 };
  const namespaces = new Set([namespaceOf("self"), undefined]);
  const [ownDevices, files] = [new Set<string>(), new Set<string>()];

  function addMounts(pid: number): void {
    const namespace = namespaceOf(pid);
    if (namespaces.has(namespace)) return;
    namespaces.add(namespace);
    const machines = tmpfsMountsOf("self");
    for (const [device, path] of tmpfsMountsOf(pid)) {
      const found = machines.has(device) || ownDevices.has(device) ? undefined : statOf(path);
      // Another mount may cover it.
      if (found === undefined || deviceOf(found) !== device) continue;
      ownDevices.add(device);
      usage.memory += fileSystemOf(path).taken;
    }
  }

  function addOpenFiles(pid: number): void {
    for (const descriptor of quietly(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
      const path = `/proc/${pid}/fd/${descriptor}`;
      const found = statOf(path);
      if (!found?.isFile() || found.nlink > 0 || ownDevices.has(deviceOf(found))) continue;
      const file = `${found.dev} ${found.ino}`;
      if (!files.has(file)) usage[fileSystemOf(path).isMemory ? "memory" : "disk"] += bytesOf(found);
      files.add(file);
    }
  }

  for (const { thread } of processes) {
    await yieldToEventLoop(signal);
    asRunUser(uid, () => {
      addMounts(thread);
      addOpenFiles(thread);
    });
  }
  return usage;
}
