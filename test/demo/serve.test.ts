import { expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/browser.ts";
import { Program } from "../support/installation.mjs";

test("a newcomer reads the comment, approves, applies, watches the log and merges, all in a browser", async () => {
  const { PATH, NODE_OPTIONS } = process.env;
  const demo = await new Program(["demo", "--serve"], { PATH, NODE_OPTIONS }, "Ctrl-C stops it").start();
  const browser = await launchChromium();
  onTestFinished(() => Promise.all([browser.close(), demo.end()]));
  const context = await browser.newContext();
  context.setDefaultTimeout(120_000);
  const [pull, consolePage] = [await context.newPage(), await context.newPage()];
  const press = (name) => pull.getByRole("button", { name }).click();

  await pull.goto(/Open (\S+)/.exec(demo.output)[1]);
  await pull.getByRole("region", { name: "Checks" }).getByText("4 stacks awaiting approval").waitFor();
  await press("Merge");
  await pull.getByRole("alert").getByText("planlock/apply").waitFor();
  await consolePage.goto(
    await pull.getByRole("row", { name: "cache" }).getByRole("link", { name: "diff" }).getAttribute("href"),
  );
  await consolePage.getByRole("button", { name: "reviewer" }).click();
  await consolePage.getByText("(sensitive)").waitFor();
  await consolePage.getByRole("link", { name: "#1" }).click();

  await press("Approve");
  await pull.getByText("Planlock: 4 stacks ready to apply").waitFor();
  await pull.getByLabel("Add a comment").fill("/apply");
  await press("Comment");
  await consolePage.getByRole("region", { name: "cache" }).getByRole("link", { name: "Live log" }).click();
  await consolePage.getByRole("log").getByText("Warming shard 8 of 8").waitFor();
  await pull.getByRole("region", { name: "Checks" }).getByText("Nothing is left to apply").waitFor();
  await press("Merge");
  await pull.getByText("Planlock: Merged", { exact: true }).waitFor();
  expect(await demo.end("SIGINT")).toBe(0);
});
