export interface Program {
  title: string;
  /** The oldest version that is good enough. */
  oldest: string;
  /** Default: `--version`. */
  versionFlag?: string;
  /** Finds the version in what the program prints for that flag. */
  version: RegExp;
  condaSpec: string;
  formula: string;
}

export const OPENTOFU_VERSION = "1.11.5";

const KNOWN = {
  // 2.38 brought `merge-tree --write-tree`.
  git: { title: "Git", oldest: "2.38", version: /^git version ([\d.]+)/, condaSpec: "git>=2.38", formula: "git" },
  "git-lfs": {
    title: "Git LFS",
    oldest: "3.0",
    version: /^git-lfs\/([\d.]+)/,
    condaSpec: "git-lfs>=3.0",
    formula: "git-lfs",
  },
  "redis-server": {
    title: "Redis",
    oldest: "6.2",
    version: /\bv=([\d.]+)/,
    condaSpec: "redis-server>=6.2",
    formula: "redis",
  },
  // For tests. The package also has `initdb`.
  postgres: {
    title: "PostgreSQL",
    oldest: "14",
    version: /^postgres \(PostgreSQL\) ([\d.]+)/,
    condaSpec: "postgresql>=14",
    formula: "postgresql",
  },
  tofu: {
    title: "OpenTofu",
    oldest: "1.11",
    version: /^OpenTofu v([\d.]+)/,
    condaSpec: `opentofu==${OPENTOFU_VERSION}`,
    formula: "opentofu",
  },
  terraform: {
    title: "Terraform",
    oldest: "1.15",
    version: /^Terraform v([\d.]+)/,
    condaSpec: "terraform==1.15.5",
    formula: "hashicorp/tap/terraform",
  },
  // For tests. conda-forge's build calls its release "latest", which sorts after any number.
  terragrunt: {
    title: "Terragrunt",
    oldest: "1.0",
    version: /^terragrunt version (?:v(?=\d))?([\d.]+|latest)/,
    condaSpec: "terragrunt==1.0.6",
    formula: "terragrunt",
  },
  // For tests. conda-forge's build calls its release "dev", which sorts after any number.
  conftest: {
    title: "Conftest",
    oldest: "0.68",
    version: /^Conftest: v?([\d.]+|dev)/,
    condaSpec: "conftest==0.68.0",
    formula: "conftest",
  },
  // For the test of the Dockerfile's download step.
  unzip: {
    title: "UnZip",
    oldest: "6.0",
    versionFlag: "-v",
    version: /^UnZip ([\d.]+)/,
    condaSpec: "unzip>=6.0",
    formula: "unzip",
  },
  // Linux only. 0.5 brought `--perms`.
  bwrap: {
    title: "Bubblewrap",
    oldest: "0.5",
    version: /^bubblewrap ([\d.]+)/,
    condaSpec: "bubblewrap>=0.8",
    formula: "bubblewrap",
  },
  // Linux only. 1.1 brought `--disable-dns`.
  slirp4netns: {
    title: "slirp4netns",
    oldest: "1.1",
    version: /^slirp4netns version ([\d.]+)/,
    condaSpec: "slirp4netns>=1.1",
    formula: "slirp4netns",
  },
  // For the tests of modules over SSH. The package also has `ssh` and `ssh-keygen`. 9.3 brought `sshd -V`.
  sshd: {
    title: "OpenSSH",
    oldest: "9.3",
    versionFlag: "-V",
    version: /^OpenSSH_([\d.]+)/,
    condaSpec: "openssh>=9.3",
    formula: "openssh",
  },
  // These two are for the tests of secrets and of S3 storage.
  vault: {
    title: "Vault",
    oldest: "1.15",
    version: /^Vault v([\d.]+)/,
    condaSpec: "vault>=1.15",
    formula: "hashicorp/tap/vault",
  },
  weed: {
    title: "SeaweedFS",
    oldest: "4.0",
    versionFlag: "version",
    version: /^version \S+ ([\d.]+)/,
    condaSpec: "seaweedfs>=4.0",
    formula: "seaweedfs",
  },
};

export type ProgramName = keyof typeof KNOWN;
export type ToolName = ProgramName | "test-providers";
export const PROGRAMS: Readonly<Record<ProgramName, Program>> = KNOWN;

/** The `hashicorp` providers that tests may use, with their versions. */
export const TEST_PROVIDERS: Readonly<Record<string, string>> = {
  archive: "2.8.0",
  external: "2.4.0",
  local: "2.9.0",
  null: "3.3.0",
  random: "3.9.0",
};

export function isAtLeast(version: string, oldest: string): boolean {
  return version.localeCompare(oldest, "en", { numeric: true }) >= 0;
}
