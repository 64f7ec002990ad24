import { CONFIG_FILES } from "../../config/repository/repository.ts";
import type { BaseSubject, Subject } from "../../domain/subjects/subject.ts";
import type { Store } from "../store/store.ts";
import { branchTopic, EVERYONE } from "../store/watches.ts";

/** The default branch holds the rules of every pull request, whatever its base. */
export function dependentsOf(store: Store, { repositoryId, ref, isDefault }: BaseSubject): Promise<Subject[]> {
  return store.watches.watching(repositoryId, [isDefault ? EVERYONE : branchTopic(ref)]);
}

export function changesConfig(paths: readonly string[]): boolean {
  return CONFIG_FILES.some((file) => paths.includes(file));
}
