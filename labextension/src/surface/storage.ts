// Values that the browser keeps across reloads, where it allows that.

export function stored<T>(key: string): T | undefined {
  try {
    return JSON.parse(localStorage.getItem(`jupyflow:${key}`) ?? "null") ?? undefined;
  } catch {
    return undefined; // a sandboxed frame has no storage
  }
}

export function store(key: string, value: unknown): void {
  try {
    if (value === undefined) localStorage.removeItem(`jupyflow:${key}`);
    else localStorage.setItem(`jupyflow:${key}`, JSON.stringify(value));
  } catch {
    // It is full or forbidden. The kernel still gets every edit.
  }
}
