export function median(values) {
  const sorted = values.toSorted((first, second) => first - second);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export function seconds(ms) {
  return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
}

/** Prints the medians of samples of `{ ms, cpu }`, and returns that of their wall times. */
export function summarize(label, samples) {
  const ms = median(samples.map((sample) => sample.ms));
  const cpu = Object.keys(samples[0].cpu ?? {}).map(
    (name) => `${name} ${seconds(median(samples.map((sample) => sample.cpu[name])))}`,
  );
  console.log(`  ${label}: ${seconds(ms)} (${samples.map((sample) => seconds(sample.ms)).join(", ")})`);
  if (cpu.length > 0) console.log(`    CPU: ${cpu.join(", ")}`);
  return ms;
}

/** A row of the table. One without `atMost` is only reported. */
export function ratioRow({ work, ms, baselineMs, baseline = "bare", atMost }) {
  const ratio = ms / baselineMs;
  return {
    work,
    baseline: `${baseline}: ${seconds(baselineMs)}`,
    measured: `${seconds(ms)}, ${ratio.toFixed(2)} x`,
    target: atMost === undefined ? undefined : `at most ${atMost} x`,
    met: ratio <= atMost,
  };
}
