import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

export const EXAMPLES = join(import.meta.dirname, "../../examples");

const ADDRESSES = ["address", "lock_address", "unlock_address"];
const BLANK = "BLANK";

function assignments(address) {
  return ADDRESSES.map((key) => `${key.padEnd(14)} = "${address}"`).join("\n    ");
}

function replaced(text, pattern, replacement) {
  if (!pattern.test(text)) throw new Error(`The example no longer has ${pattern}.`);
  return text.replace(pattern, () => replacement);
}

/** What each example's README tells its users to replace, and nothing else. */
const REMOTE_BACKENDS = {
  layers(files, addressOf) {
    const block = (body) => `terraform {\n  backend "http" {\n    ${body}\n  }\n}\n`;
    const address = addressOf(`cluster@${BLANK}`).replace(BLANK, "{target}");
    const backend = JSON.stringify(Object.fromEntries(ADDRESSES.map((key) => [key, address])));
    const single = ["identities", "network", "application"];
    return {
      ...Object.fromEntries(single.map((layer) => [`${layer}/backend.tf`, block(assignments(addressOf(layer)))])),
      "cluster/backend.tf": block(""),
      "planlock.yml": replaced(files["planlock.yml"], /backend: .*/, `backend: ${backend}`),
    };
  },
  terragrunt(files, addressOf) {
    const address = addressOf(`live/${BLANK}`).replace(BLANK, () => "${path_relative_to_include()}");
    const http = replaced(files["live/backend.hcl"], /"local"/, '"http"');
    return { "live/backend.hcl": replaced(http, /path = "\/tmp.*/, assignments(address)) };
  },
};

/** Each file's text by its path, without the hidden files that a run in that directory may have left. */
export function filesUnder(root) {
  const paths = readdirSync(root, { recursive: true }).filter(
    (path) => !/(^|\/)\.(?!gitignore$)/.test(path) && statSync(join(root, path)).isFile(),
  );
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(root, path), "utf8")]));
}

/**
 * An example as a repository's files, with its states on an HTTP state server. `addressOf` turns a stack's id, such as
 * `cluster@eu` or `live/dev/app`, into its state's address, in which the id's last word must stand as it is.
 */
export function exampleFiles(name, addressOf) {
  const files = filesUnder(join(EXAMPLES, name));
  return { ...files, ...REMOTE_BACKENDS[name](files, addressOf) };
}
