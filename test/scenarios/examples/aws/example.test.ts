import { expect, test } from "vitest";
import { ASSET_BUCKET, withServices } from "./services.mjs";
import { checkOnLaptop, deliver, expectNoChanges } from "./walkthrough.mjs";

const silent = { heading() {}, say() {}, showComment() {}, showChecks() {} };

test("examples/aws goes from a pull request to its merge, and leaves the bare tools nothing to do", async () => {
  await withServices(async (services) => {
    const repo = await deliver(services, silent);
    const clone = await checkOnLaptop(services, repo, silent);

    const page = { Bucket: ASSET_BUCKET, Key: "staging/maintenance.html" };
    expect(await (await services.moto.s3.getObject(page)).Body.transformToString()).toContain("closed for maintenance");
    await services.moto.s3.deleteObject(page);
    await expect(expectNoChanges(services, clone, "environments/staging")).rejects.toThrow(
      /finds changes in environments\/staging[^]*aws_s3_object\.page will be created/,
    );
  });
}, 1_800_000);

test("a request that takes the way out, through the proxy, fails the example", async () => {
  const ended = withServices(async ({ moto, laptop, installation }) => {
    // For this one command, even moto's own address counts as another host.
    const env = { http_proxy: moto.fence.HTTP_PROXY, NO_PROXY: "" };
    await laptop.run(installation.directory, ["git", "ls-remote", moto.url], env).catch(() => {});
  });
  await expect(ended).rejects.toThrow("Requests were made that were not for moto.");
});
