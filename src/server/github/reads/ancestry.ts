import { AsyncCache } from "../../async-cache.ts";
import type { RepositoryApi } from "../client/app.ts";
import { descendsFrom } from "./branches.ts";

const MAX_ANSWERS = 10_000;

/** Commits never change, so GitHub is asked once of each pair, however many pull requests need to know. */
export class Ancestry {
  readonly #answers = new AsyncCache<boolean | undefined>({ max: MAX_ANSWERS });

  /** Undefined while GitHub does not show both commits. */
  async descends(github: RepositoryApi, tip: string, ancestor: string): Promise<boolean | undefined> {
    if (tip === ancestor) return true;
    const key = `${github.repository.id} ${tip} ${ancestor}`;
    return this.#answers.get(
      key,
      () => descendsFrom(github, tip, ancestor),
      (answer) => answer === undefined,
    );
  }
}
