import type { z } from "zod";
import type { Wave } from "../../domain/rollouts/rollout.ts";
import { code, didYouMean, shorten } from "../../domain/text/text.ts";
import { refuse } from "../yaml/schema-issues.ts";
import type { Target } from "./placeholders.ts";
import type { WaveKeys } from "./rollout-fields.ts";
import type { StackKeys } from "./stack-keys.ts";

/** The first wave that fits. A target that fits none joins the last, so that it never goes out early. */
export function waveOf(waves: readonly WaveKeys[], target: Target | null): Wave | null {
  if (target === null) return null;
  const values = new Map([...Object.entries(target.labels), ["target", target.name]]);
  const fits = ({ match }: WaveKeys): boolean =>
    Object.entries(match).every(([label, wanted]) =>
      wanted.some((value) => value.normalize() === values.get(label)?.normalize()),
    );
  const wave = waves.find(fits) ?? waves.at(-1);
  if (wave === undefined) return null;
  return { index: waves.indexOf(wave), name: wave.name, bakeMs: wave.bake ?? 0, manual: wave.manual };
}

/** A slip in a label's name would leave a wave empty, and send every target out at once. */
export function checkWaves(file: StackKeys & { stacks?: StackKeys[] }, context: z.RefinementCtx): void {
  const entries = [file, ...(file.stacks ?? [])];
  const labels = entries.flatMap(({ targets = [] }) => targets.flatMap((target) => Object.keys(target.labels)));
  const known = new Set(["target", ...labels]);
  for (const [index, { waves = [] }] of entries.entries()) {
    for (const [place, { match }] of waves.entries()) {
      for (const label of Object.keys(match).filter((name) => !known.has(name))) {
        const remedy =
          didYouMean(label, [...known].slice(0, 200)) ||
          `Give a target the label ${code(shorten(label, 63))}, or match names with \`target\`.`;
        const path = [...(index === 0 ? [] : ["stacks", index - 1]), "waves", place, "match", label];
        refuse(context, remedy, "is a label that no target in this file has", path);
      }
    }
  }
}
