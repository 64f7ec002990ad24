import { type Command, Option } from "commander";
import { z } from "zod";
import { code, moment } from "../domain/text/text.ts";
import type { AcceptRequest, EnginePin } from "../protocol/operator-api/engine-pins.ts";
import { exitWith, type JsonOption } from "./shared/command.ts";
import { printJson, printLine, printTable, refuse, show } from "./shared/output.ts";

type AcceptOptions = Pick<AcceptRequest, "type"> & { by?: string };

/** Adds `pins` and `accept` to `planlock engine`. */
export function registerPins(engine: Command): void {
  engine
    .command("pins")
    .description("list the checksums that engines' releases are pinned to")
    .option("--json", "print JSON", false)
    .action(exitWith(list));
  engine
    .command("accept <source> <version> <platform> <sha256>")
    .description("pin a release that has changed to its new checksum")
    .addOption(new Option("--type <type>", "the engine's type").choices(["rpc", "shared"]).default("rpc"))
    .option("--by <name>", "who the list of pins names (default: $USER)")
    .action(exitWith(accept));
}

async function list({ json }: JsonOption): Promise<number> {
  const { get } = await import("../protocol/operator-client/requests.ts");
  const { ENGINE_PINS_PATH, EnginePinsReply } = await import("../protocol/operator-api/engine-pins.ts");
  return show(await get(ENGINE_PINS_PATH, EnginePinsReply), ({ pins }) => printPins(pins, json));
}

function printPins(pins: readonly EnginePin[], json: boolean): void {
  if (json) return printJson(pins.map((pin) => ({ ...pin, pinnedAt: new Date(pin.pinnedAt) })));
  if (pins.length === 0) return printLine("No release of an engine has been used yet.");
  printTable(
    ["Source", "Version", "Platform", "Type", "SHA-256", "Pinned", "By"],
    pins.map(({ source, version, platform, type, sha256, pinnedAt, acceptedBy }) => [
      source,
      version,
      platform,
      type,
      sha256,
      moment(pinnedAt),
      acceptedBy ?? "first use",
    ]),
  );
}

async function accept(
  given: string,
  version: string,
  platform: string,
  checksum: string,
  { type, by = process.env.USER || "operator" }: AcceptOptions,
): Promise<number> {
  const { SOURCE_REMEDY, tidySource } = await import("../config/repository/engine-source.ts");
  const { post } = await import("../protocol/operator-client/requests.ts");
  const { AcceptRequest, ENGINE_PINS_PATH } = await import("../protocol/operator-api/engine-pins.ts");
  const [source, sha256] = [tidySource(given), checksum.toLowerCase().replace(/^sha256:/, "")];
  if (source === undefined)
    return refuse([{ summary: `${code(given)} is no engine's source.`, remedy: SOURCE_REMEDY }]);
  if (!AcceptRequest.shape.sha256.safeParse(sha256).success) {
    const remedy = "Give the 64 hex digits that `sha256sum` prints for the release's zip file.";
    return refuse([{ summary: `${code(checksum)} is no SHA-256 checksum.`, remedy }]);
  }
  return show(await post(ENGINE_PINS_PATH, { source, type, version, platform, sha256, by }, z.object({})), () => {
    printLine(`${code(source)} ${code(version)} on ${code(platform)} is now pinned to ${sha256}.`);
    printLine("Comment `/plan` on each pull request that uses it: a plan that the former bytes made is not applied.");
  });
}
