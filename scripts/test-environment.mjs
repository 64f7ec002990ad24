import { ensureChromium } from "./chromium.mjs";
import { fromDebian, onPath } from "./debian.mjs";
import { SetUpError } from "./checkout.mjs";

const LINUX_TOOLS = process.platform === "linux" ? ["bwrap"] : [];
export const EXAMPLE_TOOLS = ["git", "redis-server", "terraform", "terragrunt", ...LINUX_TOOLS];
const TOOLS = [
  "git",
  "git-lfs",
  "redis-server",
  "postgres",
  "tofu",
  "terraform",
  "terragrunt",
  "conftest",
  "unzip",
  "sshd",
  "vault",
  "weed",
  ...LINUX_TOOLS,
  "test-providers",
];

async function withNetworkPrograms(path) {
  const file = new URL("../dist/src/toolchain/network-programs.js", import.meta.url).href;
  return (await import(file)).installNetworkPrograms(["nft", "slirp4netns"], path, (line) => console.error(line));
}

/** Installs the tools that tests use, or `only` some, and returns the variables that lead to them. It needs dist/. */
export async function testEnvironment(only) {
  const { ensureTools } = await import(new URL("../dist/src/toolchain/ensure-tools.js", import.meta.url).href);
  const tools = await ensureTools(only ?? TOOLS, (line) => console.error(line));
  if (!tools.ok) throw new SetUpError(tools.problems.map(({ summary, remedy }) => `${summary}\n${remedy}`).join("\n"));
  if (!only) await fromDebian("GnuPG", ["gpg", "gpg-agent"], () => onPath("gpg-agent"));
  const preload = `--import=${new URL("../test/support/loopback-only.mjs", import.meta.url).href}`;
  const options = process.env.NODE_OPTIONS ?? "";
  return {
    PATH: (only ?? TOOLS).includes("bwrap") ? await withNetworkPrograms(tools.value.path) : tools.value.path,
    PLANLOCK_TEST_MIRROR: tools.value.mirror,
    PLANLOCK_TEST_CHROMIUM: only ? "" : await ensureChromium(),
    PLANLOCK_TEST_TINYPROXY: only ? "" : await fromDebian("Tinyproxy", ["tinyproxy-bin"], () => onPath("tinyproxy")),
    PLANLOCK_TEST_STRACE:
      only || process.platform !== "linux" ? "" : await fromDebian("strace", ["strace"], () => onPath("strace")),
    CHECKPOINT_DISABLE: "1",
    NODE_OPTIONS: options.includes(preload) ? options : `${options} ${preload}`.trim(),
  };
}
