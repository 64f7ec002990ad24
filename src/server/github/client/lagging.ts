/** GitHub's reads have not caught up with something that it has said. It is no fault: the caller reads again soon. */
export class GitHubLagging extends Error {
  constructor() {
    super("GitHub's reads are behind its webhooks.");
  }
}
