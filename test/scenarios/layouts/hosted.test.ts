import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { checks, newRepository, resource, round, summary, useInstallation } from "../../support/scenario.ts";
import { API_TOKEN, startHosted } from "../../worker/binaries/hosted-server.ts";

const it = useInstallation({
  env: { API_TOKEN },
  operator: { secrets: { hosted: { ref: "env:API_TOKEN", repos: ["acme/*"] } } },
});

const stack = (hostname, block, choice) =>
  `terraform {\n${block} {\nhostname = "${hostname}"\norganization = "acme"\nworkspaces { ${choice} }\n}\n}\n${resource("name", "input = terraform.workspace")}`;

function config(binary, hostname) {
  const access = { env: { [`TF_TOKEN_${hostname}`]: "hosted" }, env_values: { SSL_CERT_FILE: "ca.pem" } };
  return { "planlock.yml": JSON.stringify({ binary, targets_from: { workspaces: ["!*-us", "!test"] }, ...access }) };
}

test.each(["tofu", "terraform"])(
  "%s applies the workspaces that tags or a prefix list, and no other",
  async (binary) => {
    const tagged = (...tags) => ({ mode: "local", tags });
    const { hostname, certificate, workspaces } = await startHosted({
      "web-eu": tagged("web"),
      "db-prod": tagged(),
      "web-us": tagged("web"),
      "db-test": tagged(),
      "unit-eu": tagged("unit"),
      "unit-us": tagged("unit"),
      unrelated: tagged("other"),
    });
    const authority = await readFile(certificate, "utf8");
    const e = await newRepository(it, config(binary, hostname));
    const pull = await e.open({
      "web/main.tf": stack(hostname, "cloud", 'tags = ["web"]'),
      "db/main.tf": stack(hostname, 'backend "remote"', 'prefix = "db-"'),
      "unit/main.tf": stack(hostname, "cloud", 'tags = ["unit"]'),
      "unit/terragrunt.hcl": "",
      ...Object.fromEntries(["web", "db", "unit"].map((path) => [`${path}/ca.pem`, authority])),
    });
    expect(new Set(await round(pull))).toEqual(new Set(["db@prod", "unit@unit-eu", "web@web-eu"]));
    await checks(pull, "success", "success");
    const deployed = Object.entries(workspaces).map(([name, { state = "{}" }]) => [
      name,
      JSON.parse(state).resources?.[0].instances[0].attributes.input.value ?? null,
    ]);
    expect(Object.fromEntries(deployed)).toEqual({
      "web-eu": "web-eu",
      "db-prod": "prod",
      "unit-eu": "unit-eu",
      "web-us": null,
      "db-test": null,
      "unit-us": null,
      unrelated: null,
    });
  },
);

test("tags that no workspace has block the directory, and the listing creates none", async () => {
  const { hostname, certificate, workspaces } = await startHosted({});
  const e = await newRepository(it, config("tofu", hostname));
  const pull = await e.open({
    "web/main.tf": stack(hostname, "cloud", 'tags = ["web"]'),
    "web/ca.pem": await readFile(certificate, "utf8"),
  });
  await summary(pull, "The backend of `web` has no workspace in use");
  expect(workspaces).toEqual({});
});
