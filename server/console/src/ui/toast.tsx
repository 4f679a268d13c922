import { X } from "lucide-react";
import { useSyncExternalStore } from "react";

import { Button } from "./Button";
import { Notice, type Tone } from "./feedback";

interface Toast {
  message: string;
  tone: Tone;
}

let current: Toast | null = null;
let notify: (() => void) | undefined;
let timer: number | undefined;

function show(next: Toast | null) {
  clearTimeout(timer);
  current = next;
  notify?.();
}

/** An error stays until it is dismissed or replaced. */
export function toast(message: string, tone: Tone = "success") {
  show({ message, tone });
  if (tone !== "danger") timer = setTimeout(() => show(null), 3000);
}

function subscribe(listener: () => void) {
  notify = listener;
  return () => (notify = undefined);
}

export function Toasts() {
  const shown = useSyncExternalStore(subscribe, () => current);
  const dismiss = (
    <Button
      variant="quiet"
      compact
      className="square"
      icon={X}
      aria-label="Dismiss"
      onPress={() => show(null)}
    />
  );
  return (
    <div className="toasts" aria-live="polite" data-react-aria-top-layer>
      {shown && (
        <Notice tone={shown.tone} action={shown.tone === "danger" && dismiss}>
          {shown.message}
        </Notice>
      )}
    </div>
  );
}
