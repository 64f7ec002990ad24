import { randomUUID } from "node:crypto";
import { Push } from "../../domain/merges/base-moves.ts";
import { subjectKey, type Subject } from "../../domain/subjects/subject.ts";
import { parseStored } from "./stored.ts";
import type { WorkingData } from "./working-data.ts";

const KEEP_MS = 60 * 60 * 1000;

export type WaitingPush = Push & { id: string };

/** Pushes on their way from a webhook to their branch's reconcile. Losing one only delays that reconcile's wake-ups. */
export class Pushes {
  readonly #data: WorkingData;

  constructor(data: WorkingData) {
    this.#data = data;
  }

  add(subject: Subject, push: Push): Promise<void> {
    return this.#data.set(`pushes ${subjectKey(subject)}`, randomUUID(), JSON.stringify(push), KEEP_MS);
  }

  /** Oldest first. */
  async read(subject: Subject): Promise<WaitingPush[]> {
    const stored = await this.#data.all(`pushes ${subjectKey(subject)}`);
    return stored.map(({ name, value }) => ({ ...parseStored(Push, value, "A push"), id: name }));
  }

  async drop(subject: Subject, pushes: readonly WaitingPush[]): Promise<void> {
    for (const { id } of pushes) await this.#data.remove(`pushes ${subjectKey(subject)}`, id);
  }
}
