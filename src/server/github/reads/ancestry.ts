import { BoundedMap } from "../../../domain/collections/bounded-map.ts";
import type { RepositoryApi } from "../client/app.ts";
import { descendsFrom } from "./branches.ts";

const MAX_ANSWERS = 10_000;

/** Commits never change, so GitHub is asked once of each pair, however many pull requests need to know. */
export class Ancestry {
  readonly #answers = new BoundedMap<Promise<boolean | undefined>>(MAX_ANSWERS);

  /** Undefined while GitHub does not show both commits. */
  async descends(github: RepositoryApi, tip: string, ancestor: string): Promise<boolean | undefined> {
    if (tip === ancestor) return true;
    const key = `${github.repository.id} ${tip} ${ancestor}`;
    const asked = this.#answers.get(key) ?? descendsFrom(github, tip, ancestor);
    this.#answers.set(key, asked, 1);
    let answer: boolean | undefined;
    try {
      return (answer = await asked);
    } finally {
      if (answer === undefined) this.#answers.delete(key);
    }
  }
}
