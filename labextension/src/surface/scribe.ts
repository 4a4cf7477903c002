// Tells the kernel what the cell or file holds, and puts the kernel's new text there.

import type { Source } from "../host";
import type { Traits } from "./protocol";

export class Scribe {
  private told: string | null | undefined;
  /** Texts that we wrote over. A busy kernel may still start from one of them. */
  private replaced = new Set<string>();
  private written: string | undefined;
  private unwatch: (() => void) | undefined;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly source: () => Source | undefined,
    private readonly tell: (text: string | null) => void,
  ) {}

  watch(): void {
    this.stop();
    this.unwatch = this.source()?.watch(() => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.report(), 400);
    });
    this.told = undefined;
    this.report();
  }

  report(): void {
    const text = this.source()?.text() ?? null;
    if (text === this.told) return;
    this.told = text;
    this.tell(text);
  }

  write(rewrite: Traits["rewrite"]): void {
    const source = this.source();
    if (rewrite && source) {
      const text = source.text();
      if (text !== this.written) this.replaced.clear();
      if (text === rewrite.before || this.replaced.has(rewrite.before)) {
        this.replaced.add(text);
        this.written = rewrite.after;
        source.replace(rewrite.after);
      }
    } else this.replaced.clear();
    this.report();
  }

  stop(): void {
    clearTimeout(this.timer);
    this.unwatch?.();
  }
}
