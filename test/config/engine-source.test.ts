import { expect, test } from "vitest";
import { isAllowedSource, tidySource } from "../../src/config/repository/engine-source.ts";

const ALLOW = ["github.com/acme/*", "/opt/engines/*", "./engines/*"].map((pattern) => tidySource(pattern));

test.each([
  ["github.com/acme/engine", true],
  ["https://GitHub.com/ACME/engine.git", true],
  ["acme/engine", true],
  ["/opt/engines/wrap", true],
  ["./engines/wrap.mjs", true],
  ["github.com/acme-2/engine", false],
  ["github.com.example/acme/engine", false],
  ["github.com/acme/..", false],
  ["github.com/acme/engine/../../other/engine", false],
  ["/opt/engines/../../bin/sh", false],
  ["./engines/../stack/wrap", false],
  ["./github.com/acme/engine", false],
  ["./opt/engines/wrap", false],
  ["/engines/wrap", false],
])("the operator's list allows %s: %s", (source, allowed) => {
  const tidy = tidySource(source);
  expect(tidy !== undefined && isAllowedSource(ALLOW, tidy)).toBe(allowed);
});
