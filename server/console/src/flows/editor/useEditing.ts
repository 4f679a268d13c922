import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useEffectEvent, useMemo, useState } from "react";

import { api } from "../../api/client";
import { FLOWS, unplaced, type FlowDocument, type Report } from "../document";
import type { Edit } from "./edits";
import { begun, changed, redone, undone } from "./undo";

const QUIET_MS = 250;

/** A document with undo and redo, which the usual keys work too. */
export function useEditing(first: FlowDocument) {
  const [history, setHistory] = useState(() => begun(first));
  const edit: Edit = (change, subject) => {
    const stroke = subject ? { subject, at: Date.now() } : undefined;
    setHistory((old) => changed(old, change(old.now), stroke));
  };
  const undo = () => setHistory(undone);
  const redo = () => setHistory(redone);

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const key = event.key.toLowerCase();
    // The fields of a dialog are not part of the document, and keep the browser's own undo.
    if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || document.querySelector(".modal"))
      return;
    event.preventDefault();
    if (key === "y" || event.shiftKey) redo();
    else undo();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener("keydown", listener, true);
    return () => removeEventListener("keydown", listener, true);
  }, []);

  return {
    document: history.now,
    edit,
    undo: history.past.length ? undo : undefined,
    redo: history.future.length ? redo : undefined,
  };
}

/** The server's verdict, asked for when typing rests. `id` is the flow that the document would replace. */
export function useReport(document: FlowDocument, id: string | undefined) {
  const body = useMemo(() => JSON.stringify({ ...unplaced(document), id }), [document, id]);
  const [asked, setAsked] = useState(body);
  useEffect(() => {
    const timer = setTimeout(() => setAsked(body), QUIET_MS);
    return () => clearTimeout(timer);
  }, [body]);
  return useQuery({
    queryKey: ["report", asked],
    queryFn: () => api.post<Report>(`${FLOWS}/validate`, JSON.parse(asked)),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
}
