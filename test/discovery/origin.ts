/// <reference types="node" />
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** Null deletes a file or a directory. */
export type Files = Record<string, string | Buffer | { link: string } | { script: string } | null>;

export function scratch(): string {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "planlock-test-")));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function writeFiles(directory: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    const path = join(directory, name);
    rmSync(path, { recursive: true, force: true });
    if (content === null) continue;
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === "string" || Buffer.isBuffer(content)) writeFileSync(path, content);
    else if ("link" in content) symlinkSync(content.link, path);
    else writeFileSync(path, content.script, { mode: 0o755 });
  }
}

/** A real repository for a test to commit to and a cache to fetch from. */
export class Origin {
  readonly directory = scratch();
  readonly remote = { id: 7, owner: "acme", name: "infra", cloneUrl: this.directory, token: "ghs_CANARY" };

  constructor() {
    this.git("init", "--quiet", "--initial-branch=main");
  }

  git(...args: string[]): string {
    const identity = ["-c", "user.name=author", "-c", "user.email=author@example.com"];
    const env = { PATH: process.env["PATH"], GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
    return execFileSync("git", [...identity, ...args], { cwd: this.directory, env, stdio: "pipe" })
      .toString()
      .trim();
  }

  commit(files: Files, parent?: string): string {
    if (parent !== undefined) this.git("checkout", "--quiet", "--force", "--detach", parent);
    writeFiles(this.directory, files);
    this.git("add", "--all");
    this.git("commit", "--quiet", "--allow-empty", "--message", "Change");
    return this.git("rev-parse", "HEAD");
  }
}
