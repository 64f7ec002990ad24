import { Clock } from "../../../src/demo/github/clock.ts";

/** While frozen, the clock stays at this second, and people's actions do not advance it. */
export function freezeClock(clock: Clock, frozen: boolean): void {
  const at = clock.now();
  clock.now = () => (frozen ? at : Clock.prototype.now.call(clock));
  clock.advance = () => (frozen ? undefined : Clock.prototype.advance.call(clock));
}
