import { readdirSync, readFileSync } from "node:fs";

/** Files within every limit on their size, which together cost discovery far more than a repository should. */

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

export function heavyFiles(count = 15) {
  const file = (name) => `locals {\n  ${name} = [\n${times(200, () => `${"[a],".repeat(4800)}\n`).join("")}]\n}\n`;
  return Object.fromEntries(times(count, (index) => [`a/big${index}.tf`, file(`big${index}`)]));
}

/** Every pattern has to be tried on every directory, and each leads through more states than are remembered. */
export function slowFiles() {
  let seed = 1;
  const letter = () => "ab"[(seed = (seed * 48_271) % 2_147_483_647) % 2];
  const name = () => times(240, letter).join("");
  const entries = times(1000, (index) => `  - path: "*a${"?".repeat(100)}${index}"\n`);
  return {
    "planlock.yml": `stacks:\n${entries.join("")}`,
    ...Object.fromEntries(times(300, (index) => [`${name()}/main.tf`, `provider "null" {}\n# ${index}\n`])),
  };
}

function read(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

const statusOf = (pid) => read(pid, "status");

/** CPU time, in hundredths of a second. */
export const ticksOf = (pid) => Number(read(pid, "stat").split(") ")[1]?.split(" ")[11] ?? 0);

export const isAlive = (pid) => /^State:\s+[^ZX\s]/m.test(statusOf(pid));

export const peakBytes = (pid) => Number(/^VmHWM:\s+(\d+)/m.exec(statusOf(pid))[1]) * 1024;

export function discoveryProcessesOf(parent) {
  const wanted = new RegExp(`^Name:\\s+planlock-disc[^]*^PPid:\\s+${parent}$`, "m");
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && wanted.test(statusOf(name)) && isAlive(name))
    .map(Number);
}
