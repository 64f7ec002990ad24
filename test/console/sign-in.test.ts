import { expect, test } from "vitest";
import { useBrowser } from "../support/browser.ts";
import { checks, estate, useInstallation } from "../support/scenario.ts";

const installation = useInstallation({ console: true });
const open = useBrowser(installation);

test("signs in", async () => {
  const infra = await estate(installation);
  await checks(await infra.open({ "a.md": "x" }), "success", "success");
  const page = await open();
  await page.goto("/");
  await page.getByRole("link", { name: "Sign in with GitHub" }).click();
  await page.getByRole("button", { name: "reader" }).click();
  await page.getByRole("link", { name: infra.fullName }).waitFor();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("link", { name: "Sign in with GitHub" }).waitFor();
  const other = await open("author");
  expect((await other.goto("/"))?.status()).toBe(200);
});
