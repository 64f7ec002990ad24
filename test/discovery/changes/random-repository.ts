import { backend, resource } from "../change.ts";
import type { Files } from "../origin.ts";

/** Small repositories in which few names are shared by many stacks, so that two changes often meet in some way. */

const STACKS = ["a", "b", "c", "d", "envs/e", "envs/f", "envs/f/inner", "g", "h", "listed", "many"];
const UNITS = ["tg/u", "tg/v", "tg/eu/w", "tg/eu/x"];
const MODULES = ["modules/m", "modules/n", "lib/o"];
const DATA = [
  ..."data/one.json data/two.json data/deep/three.json conf/x.yaml conf/y.yaml vars/p.tfvars vars/q.tfvars".split(" "),
  ..."README.md a/NOTES.md g/run.sh h/files/x.txt envs/f/inner/x.json modules/m/x.json docs/x.md watched/x".split(" "),
  ..."tg/common.yaml tg/eu/common.yaml policy/data.json".split(" "),
];
const PINS = [".opentofu-version", "envs/.opentofu-version", "tg/eu/.tool-versions", ".config/mise.toml"];

const ENTRIES = [
  "{path: 'g*', watch: ['/watched/**']}",
  "{path: 'h*', depends_on: ['envs/*']}",
  "{path: 'c*', depends_on: [a]}",
  "{path: 'd*', inputs: {v: {from: a, output: o}}}",
  "{path: 'envs/*', inputs: {v: {from: a, output: p}}}",
  "{path: 'b*', when_modified: ['*.tf', '../conf/*.yaml']}",
  "{path: 'g*', policies: [policy]}",
  "{path: 'many*', targets: [p, q], workspace: '{target}', var_files: ['/vars/{target}.tfvars']}",
  "{path: 'listed*', targets_from: {from: a, output: names}, workspace: '{target}', var_files: ['/vars/{target}.tfvars']}",
];

const ROOT_HCL = `remote_state {
  backend = "s3"
  config = { bucket = "b", key = path_relative_to_include() }
}\n`;

function up(path: string): string {
  return path.replace(/[^/]+/g, "..");
}

function remoteState(key: string): string {
  return `data "terraform_remote_state" "r" {\n  backend = "s3"\n  config = { bucket = "b", key = ${key} }\n}\n`;
}

export class RandomRepository {
  #state: number;
  /** What the last changes were to. New references mostly lead there, which is where two changes can meet. */
  readonly #recent = { stacks: ["a"], data: ["README.md"] };

  constructor(seed: number) {
    this.#state = seed;
  }

  below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }

  pick<T>(options: readonly T[]): T {
    return options[this.below(options.length)]!;
  }

  #recentOr(kind: "stacks" | "data", others: readonly string[]): string {
    return this.pick(this.below(4) === 0 ? others : this.#recent[kind].slice(-4));
  }

  #sometimes(oneIn: number, text: string): string {
    return this.below(oneIn) === 0 ? text : "";
  }

  #reading(from: string): string {
    const root = `\${path.module}/${up(from)}`;
    const file = this.pick(DATA);
    this.#recent.data.push(file, this.pick(DATA.slice(0, 5)));
    return this.pick([
      `file("${root}/${file}")`,
      `fileexists("${root}/${file}")`,
      `fileset("${root}/data", "*.json")`,
      `fileset("${root}", "conf/**")`,
      `file("${root}/conf/\${var.unknown}.yaml")`,
      `"${up(from)}/${file}"`,
      '"NOTES.md"',
      '"inner/x.json"',
    ]);
  }

  #stack(path: string): string {
    const other = this.#recentOr("stacks", [...STACKS, ...UNITS]);
    this.#recent.stacks.push(path);
    const key = this.below(12) === 0 ? other : path;
    return [
      this.below(12) === 0 ? "" : backend(key, this.#sometimes(12, 'endpoint = "https://other.example.com"')),
      resource(this.below(3) === 0 ? this.#reading(path) : String(this.below(3))),
      this.#sometimes(3, `module "m" {\n  source = "${up(path)}/${this.pick(MODULES)}"\n}\n`),
      this.#sometimes(2, remoteState(this.below(6) === 0 ? '"envs/${var.unknown}"' : `"${other}"`)),
      'variable "unknown" {}\n',
    ].join("");
  }

  #module(path: string): string {
    return [
      this.#sometimes(4, 'terraform {\n  backend "s3" {}\n}\n'),
      resource(this.below(4) === 0 ? this.#reading(path) : String(this.below(3))),
      this.#sometimes(5, `module "m" {\n  source = "${up(path)}/${this.pick(MODULES)}"\n}\n`),
      this.#sometimes(8, remoteState(`"${this.pick(STACKS)}"`)),
    ].join("");
  }

  #unit(path: string): string {
    const other = `${up(path)}/${this.pick(UNITS.filter((unit) => unit !== path))}`;
    const input = this.pick([
      String(this.below(3)),
      'file(find_in_parent_folders("common.yaml", "/none"))',
      `fileset("${up(path)}/data", "**")`,
      `file("${up(path)}/conf/\${get_env("X")}.yaml")`,
      `try(file("${up(path)}/${this.pick(DATA)}"), "")`,
    ]);
    const source = this.below(3) === 0 ? "git::https://example.com/m.git?ref=1" : `${up(path)}/${this.pick(MODULES)}`;
    return [
      'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n',
      `terraform {\n  source = "${source}"\n}\n`,
      this.#sometimes(4, `dependency "d" {\n  config_path = "${other}"\n}\n`),
      this.#sometimes(5, `dependencies {\n  paths = ["${other}"]\n}\n`),
      `inputs = { x = ${input} }\n`,
    ].join("");
  }

  #rarity(): Files {
    const pin = this.pick(PINS);
    const version = `1.${8 + this.below(2)}.0`;
    const pins = { ".tool-versions": `opentofu ${version}`, "mise.toml": `[tools]\nopentofu = "${version}"` };
    return this.pick<Files>([
      { [pin]: pins[pin.split("/").at(-1)!] ?? version },
      { [`${this.pick(STACKS)}/link.json`]: { link: `../${this.pick(DATA)}` } },
      { [`${this.pick(MODULES)}/extra.tf`]: this.pick(['provider "aws" {}\n', "resource {", null]) },
      { "tg/eu/root.hcl": this.pick([ROOT_HCL, null]) },
      { "tg/.terragrunt-excludes": this.pick(["u", null]) },
      { "policy/main.rego": `package main\n# ${version}\n` },
    ]);
  }

  #edit(): Files {
    const [stack, unit, module] = [this.pick(STACKS), this.pick(UNITS), this.pick(MODULES)];
    const orGone = (text: string): string | null => (this.below(7) === 0 ? null : text);
    const kind = this.below(20);
    if (kind < 8) return { [`${stack}/main.tf`]: orGone(this.#stack(stack)) };
    if (kind < 11) return { [`${unit}/terragrunt.hcl`]: orGone(this.#unit(unit)) };
    if (kind < 13) return { [`${module}/main.tf`]: orGone(this.#module(module)) };
    if (kind < 18) return { [this.#recentOr("data", DATA)]: orGone(`# ${this.below(1000)}\n`) };
    return this.#rarity();
  }

  change(): Files {
    return Object.assign({}, ...Array.from({ length: this.pick([1, 1, 2]) }, () => this.#edit()));
  }

  repository(): Files {
    const entries = ENTRIES.filter(() => this.below(3) === 0).map((entry) => `  - ${entry}\n`);
    return Object.assign(
      { "tg/root.hcl": ROOT_HCL },
      ...STACKS.filter((path) => path === "a" || this.below(2) === 0).map((path) => ({
        [`${path}/main.tf`]: backend(path),
      })),
      entries.length > 0 && { "planlock.yml": `stacks:\n${entries.join("")}` },
      ...MODULES.map((path) => ({ [`${path}/main.tf`]: resource() })),
      ...Array.from({ length: 10 }, () => this.#edit()),
    );
  }
}
