import { useSyncExternalStore } from "react";

import { CONSOLE_URL } from "./address";

/** A text that the browser keeps, and that every tab sees change. */
export function stored(name: string) {
  const key = `locum:${CONSOLE_URL.pathname}:${name}`;
  const listeners = new Set<() => void>();
  const notify = () => listeners.forEach((listener) => listener());
  addEventListener("storage", (event) => {
    if (event.key === key) notify();
  });

  const get = () => localStorage.getItem(key);
  function set(value: string | null) {
    if (value === get()) return;
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
    notify();
  }
  function subscribe(listener: () => void) {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }
  return { get, set, subscribe, useValue: () => useSyncExternalStore(subscribe, get) };
}
