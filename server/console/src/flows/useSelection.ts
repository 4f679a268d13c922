import { useCallback, useState } from "react";

/** What is selected, where `{}` is nothing. `picks` rises with each selection that has details to show. */
export function useSelection<T extends object>() {
  const [{ selection, picks }, setState] = useState<{ selection: Partial<T>; picks: number }>({
    selection: {},
    picks: 0,
  });
  const select = useCallback(
    (next: Partial<T>, isPick = Object.keys(next).length > 0) =>
      setState((old) => ({ selection: next, picks: old.picks + Number(isPick) })),
    [],
  );
  return { selection, picks, select };
}
