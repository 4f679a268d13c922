/** A value with its past. */

export interface History<T> {
  past: T[];
  now: T;
  future: T[];
  /** What the last change was to, and when it came. */
  last?: Stroke;
}

export interface Stroke {
  subject: string;
  at: number;
}

const DEPTH = 200;
const BURST_MS = 1500;

export const begun = <T>(now: T): History<T> => ({ past: [], now, future: [] });

/** A burst of changes to one subject, such as typing or dragging, is one step. */
export function changed<T>(history: History<T>, now: T, stroke?: Stroke): History<T> {
  if (now === history.now) return history;
  const { last, past } = history;
  const goesOn = stroke && last?.subject === stroke.subject && stroke.at - last.at < BURST_MS;
  return { past: goesOn ? past : [...past.slice(1 - DEPTH), history.now], now, future: [], last: stroke };
}

export function undone<T>(history: History<T>): History<T> {
  const now = history.past.at(-1);
  if (now === undefined) return history;
  return { past: history.past.slice(0, -1), now, future: [history.now, ...history.future] };
}

export function redone<T>(history: History<T>): History<T> {
  const [now, ...future] = history.future;
  return now === undefined ? history : { past: [...history.past, history.now], now, future };
}
