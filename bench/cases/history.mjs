import assert from "node:assert/strict";
import { operatorToken } from "../../dist/src/config/environment/keyring.js";
import { median } from "../figures.mjs";
import { fillHistory, questions } from "../made-up-history.mjs";
import { onStage } from "../stage.mjs";
import { peakMegabytes } from "../usage.mjs";

const ENTRIES = 1_000_000;
const YEAR_MS = 365 * 86_400_000;
const [AT_MOST_MS, AT_MOST_MB] = [100, 300];
/** One timing can be a pause of the machine's, so the slowest pages are timed again. */
const TIMED_AGAIN = 40;
const REPOSITORY = { id: 999_999, installationId: 999_999, owner: "acme", name: "history" };

async function timePage(it, path) {
  const authorization = `Bearer ${operatorToken([Buffer.from(it.shared.PLANLOCK_KEY, "hex")])}`;
  const began = performance.now();
  const response = await fetch(`${it.urls[0]}/api/v1/repos/acme/history/${path}`, { headers: { authorization } });
  const page = await response.json();
  assert.ok(response.ok, `${path}: ${page.error}`);
  return { path, ms: performance.now() - began, rows: (page.applies ?? page.events).length };
}

export function history(options, database) {
  const play = async (it) => {
    const log = { entries: ENTRIES, from: Date.now() - YEAR_MS, to: Date.now() };
    await it.servers[0].end();
    await it.store.repositories.remember(REPOSITORY);
    await fillHistory(it.store.audit, REPOSITORY.id, log);
    console.log(`  ${ENTRIES} entries are written`);
    await it.servers[0].start();
    await it.serversReady();

    const pages = [];
    for (const path of questions(log)) pages.push(await timePage(it, path));
    assert.equal(pages[0].rows, 100);
    const byTime = (first, second) => second.ms - first.ms;
    const slowest = [];
    for (const { path } of pages.toSorted(byTime).slice(0, TIMED_AGAIN)) {
      const samples = [];
      while (samples.length < options.runs) samples.push((await timePage(it, path)).ms);
      slowest.push({ path, ms: median(samples) });
    }
    const [worst] = slowest.toSorted(byTime);
    const empty = pages.filter(({ rows }) => rows === 0).length;
    console.log(
      `  ${database}: ${empty} of ${pages.length} pages are empty; the slowest is ${decodeURIComponent(worst.path)}`,
    );
    const peak = peakMegabytes(it.servers[0].pid);
    return [
      {
        work: `the slowest of ${pages.length} history pages at a million entries, ${database}`,
        measured: `${worst.ms.toFixed(0)} ms; the median one ${median(pages.map(({ ms }) => ms)).toFixed(0)} ms`,
        target: `under ${AT_MOST_MS} ms`,
        met: worst.ms < AT_MOST_MS,
      },
      {
        work: `the server's memory meanwhile, ${database}`,
        measured: `${Math.ceil(peak)} MB at the peak`,
        target: `under ${AT_MOST_MB} MB`,
        met: peak < AT_MOST_MB,
      },
    ];
  };
  return onStage(options, play, { database });
}
