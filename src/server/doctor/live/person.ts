import type { ProbotOctokit } from "probot";
import type { ServerSettings } from "../../../config/environment/server-settings.ts";
import type { Repository } from "../../../domain/stacks/repository.ts";
import type { Parameters } from "../../github/client/api.ts";
import { statusOf } from "../../github/client/failures.ts";
import { octokitClass } from "../../github/client/probot.ts";
import { explain, NotTried } from "./trial.ts";

/** The operator, who does with their own token what the App may not. */
export class Person {
  readonly token: string;
  readonly #octokit: InstanceType<typeof ProbotOctokit>;
  readonly #defaults: Parameters;

  constructor(settings: ServerSettings, token: string, { owner, name }: Repository) {
    this.token = token;
    this.#octokit = new (octokitClass(settings))({ auth: { token } });
    this.#defaults = { owner, repo: name, headers: { "x-github-api-version": "2022-11-28" } };
  }

  async call(route: string, parameters: Parameters = {}): Promise<unknown> {
    return (await this.#octokit.request(route, { ...this.#defaults, ...parameters })).data;
  }

  /** For a step that only prepares a check. What the operator's token may not do says nothing about GitHub. */
  async act(route: string, parameters: Parameters): Promise<unknown> {
    try {
      return await this.call(route, parameters);
    } catch (error) {
      if (statusOf(error) !== 403) throw error;
      throw new NotTried(`Your token needs Contents and Pull requests at read and write. ${explain(error)}`);
    }
  }

  /** GitHub's time, in whole seconds. */
  async now(): Promise<number> {
    const route: string = "GET /repos/{owner}/{repo}";
    const { headers } = await this.#octokit.request(route, this.#defaults);
    const time = Date.parse(headers.date ?? "");
    if (Number.isNaN(time)) throw new NotTried("GitHub's replies have no `Date` header.");
    return time;
  }
}
