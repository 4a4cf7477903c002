// Gestures that the kernel has yet to confirm. They outlast a reload and a restart.

import type { Edit, Gesture } from "./protocol";
import { store, stored } from "./storage";

export class Outbox {
  waiting: Gesture[];
  private readonly page = Math.random().toString(36).slice(2);
  private count = 0;

  constructor(private readonly key: string) {
    this.waiting = stored<Gesture[]>(`outbox:${key}`) ?? [];
  }

  add(edits: Edit[]): Gesture {
    const gesture = { page: this.page, number: ++this.count, edits };
    this.keep([...this.waiting, gesture]);
    return gesture;
  }

  confirm(handled: Record<string, number>): void {
    const rest = this.waiting.filter(({ page, number }) => number > (handled[page] ?? 0));
    if (rest.length < this.waiting.length) this.keep(rest);
  }

  private keep(waiting: Gesture[]): void {
    this.waiting = waiting;
    store(`outbox:${this.key}`, waiting.length ? waiting : undefined);
  }
}
