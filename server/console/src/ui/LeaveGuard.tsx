import { useEffect } from "react";
import { NavigationType, useBlocker } from "react-router";

import { Button } from "./Button";
import { Dialog } from "./Dialog";

/** For a navigation that follows a save or a deletion: `navigate(to, UNGUARDED)`. */
export const UNGUARDED = { replace: true, state: "unguarded" };

/** Has the browser ask before the tab is closed or reloaded. */
export function useClosingGuard(isOn: boolean) {
  useEffect(() => {
    if (!isOn) return;
    const ask = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", ask);
    return () => removeEventListener("beforeunload", ask);
  }, [isOn]);
}

/** While it is rendered, leaving the page asks first. */
export function LeaveGuard({ children = "Your changes are not saved." }: { children?: string }) {
  const blocker = useBlocker(
    ({ currentLocation, nextLocation, historyAction }) =>
      currentLocation.pathname !== nextLocation.pathname &&
      !(nextLocation.state === UNGUARDED.state && historyAction === NavigationType.Replace),
  );
  useClosingGuard(true);
  if (blocker.state !== "blocked") return null;
  return (
    <Dialog title="Leave this page?" onClose={() => blocker.reset()}>
      <p className="muted">{children}</p>
      <div className="dialog-actions">
        <Button onPress={() => blocker.reset()}>Stay</Button>
        <Button variant="danger" onPress={() => blocker.proceed()}>
          Leave
        </Button>
      </div>
    </Dialog>
  );
}
