import type { Repository } from "../../domain/stacks/repository.ts";
import { AsyncCache } from "../async-cache.ts";
import type { GitHubUsers, VisibleRepository } from "../github/accounts/users.ts";
import { admit, type Services, type RepoServices } from "../services.ts";
import type { Session } from "../store/sessions.ts";

const MAX_ANSWERS = 5000;
const NAME = /^(?!\.\.?$)[\w.-]{1,100}$/;

export interface RepositoryAccess {
  repository: Repository;
  /** Their requests to GitHub are made as the App, not as the viewer. */
  services: RepoServices;
  canWrite: boolean;
}

/**
 * What each person may see. GitHub is asked first, with their own token, and only the id in its answer leads to
 * Planlock's records. So a name that now belongs to another repository opens nothing of the old one, and no answer
 * reveals which repositories Planlock knows.
 */
export class Access {
  readonly #services: Services;
  readonly #users: GitHubUsers;
  readonly #byName: AsyncCache<VisibleRepository | undefined>;
  readonly #lists: AsyncCache<VisibleRepository[]>;

  constructor(services: Services, users: GitHubUsers, keepMs: number) {
    this.#services = services;
    this.#users = users;
    this.#byName = new AsyncCache({ max: MAX_ANSWERS, keepMs });
    this.#lists = new AsyncCache({ max: MAX_ANSWERS, keepMs });
  }

  async to(session: Session, owner: string, name: string): Promise<RepositoryAccess | undefined> {
    if (!NAME.test(owner) || !NAME.test(name)) return undefined;
    const key = `${session.token} ${`${owner}/${name}`.toLowerCase()}`;
    const seen = await this.#byName.get(key, () => this.#users.repository(session, owner, name));
    return seen && this.#admitted(seen, await this.#services.store.repositories.byId(seen.id));
  }

  async all(session: Session): Promise<RepositoryAccess[]> {
    const seen = await this.#lists.get(session.token, () => this.#users.repositories(session));
    const known = new Map((await this.#services.store.repositories.all()).map((each) => [each.id, each]));
    return seen.flatMap((each) => this.#admitted(each, known.get(each.id)) ?? []);
  }

  #admitted(
    { id, owner, name, canWrite }: VisibleRepository,
    known: Repository | undefined,
  ): RepositoryAccess | undefined {
    const services = known && admit(this.#services, { id, owner, name, installationId: known.installationId });
    return services && { repository: services.github.repository, services, canWrite };
  }
}
