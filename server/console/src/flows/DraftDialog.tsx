import { useMutation } from "@tanstack/react-query";
import { WandSparkles } from "lucide-react";
import { useMemo, useState } from "react";

import { api } from "../api/client";
import { SHOWN_IN_PLACE } from "../api/queries";
import { Button } from "../ui/Button";
import { Data } from "../ui/Code";
import { Dialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/feedback";
import { Form, TextField } from "../ui/fields";
import { count } from "../ui/format";
import { Canvas, type Selection } from "./canvas/Canvas";
import { useDrawing } from "./canvas/drawing";
import { LoopTag } from "./canvas/Loops";
import type { Mark } from "./canvas/NodeCard";
import {
  flowName,
  FLOWS,
  nodeName,
  nodeOf,
  unplaced,
  worstCase,
  type FlowDocument,
  type FlowEdge,
  type FlowNode,
  type Report,
} from "./document";
import { SettingField } from "./SettingField";
import "./flows.css";

interface Draft {
  document: FlowDocument;
  report: Report;
}

interface Props {
  /** The flow to change, if it is not to be a new one. */
  old?: FlowDocument;
  onKeep: (draft: FlowDocument) => void;
  onClose: () => void;
}

const MODEL = { name: "model", label: "Model", form: "model", placeholder: "The default model" } as const;

export function DraftDialog({ old, onKeep, onClose }: Props) {
  const [description, setDescription] = useState("");
  const [model, setModel] = useState<unknown>();
  const draft = useMutation({
    mutationFn: () =>
      api.post<Draft>(`${FLOWS}/draft`, { description, model, document: old && unplaced(old) }),
    meta: SHOWN_IN_PLACE,
  });
  const { data } = draft;
  const title = `${old ? "Change" : "Draft"} from a description`;

  function keep(document: FlowDocument) {
    onKeep(document);
    onClose();
  }
  return (
    <Dialog title={title} wide={!!data} isDismissable={false} onClose={onClose}>
      {data ? (
        <>
          <Preview {...data} old={old} />
          <div className="dialog-actions">
            <Button onPress={() => draft.reset()}>Back</Button>
            <Button variant="primary" autoFocus onPress={() => keep(data.document)}>
              Keep this draft
            </Button>
          </div>
        </>
      ) : (
        <Form onSubmit={draft.mutate}>
          <TextField
            label={old ? "What should change?" : "What should the flow do?"}
            placeholder={
              old
                ? "Translate the answer into French at the end."
                : "Search my files, write an answer, and improve it until a critic is content."
            }
            help="You see the draft before anything changes."
            rows={4}
            autoFocus
            isRequired
            value={description}
            onChange={setDescription}
          />
          <SettingField setting={MODEL} value={model} onChange={setModel} />
          <ErrorNotice error={draft.error} />
          <div className="dialog-actions">
            <Button onPress={onClose}>Cancel</Button>
            <Button type="submit" variant="primary" icon={WandSparkles} isPending={draft.isPending}>
              Draft
            </Button>
          </div>
        </Form>
      )}
    </Dialog>
  );
}

function Preview({ document, report, old }: Draft & Pick<Props, "old">) {
  const [selection, select] = useState<Selection>({});
  const drawing = useDrawing(document);
  const marks = useMemo(() => changesFrom(old, document), [old, document]);
  const removed = old?.nodes.filter(({ id }) => !nodeOf(document, id)) ?? [];
  const shown = nodeOf(document, selection.node) ?? document.edges?.[selection.edge ?? -1];
  const tag = (edge: FlowEdge, at: number) => <LoopTag edge={edge} onPress={() => select({ edge: at })} />;
  return (
    <>
      <p className="verbatim">
        <strong>{flowName(document)}</strong>
        <span className="muted">
          {` · ${count(document.nodes.length, "node")} · ${worstCase(report.max_model_calls ?? 0)}`}
          {removed.length > 0 && ` · Removes ${removed.map(nodeName).join(", ")}`}
        </span>
      </p>
      <div className="preview">
        <Canvas {...{ document, drawing, marks, selection, tag }} onSelect={select} />
      </div>
      {shown ? <Data value={shown} /> : <p className="muted small">Select a node to read its settings.</p>}
    </>
  );
}

function changesFrom(old: FlowDocument | undefined, draft: FlowDocument) {
  const differ = (a: FlowNode, b: FlowNode) =>
    Object.keys({ ...a, ...b }).some(
      (name) => name !== "position" && JSON.stringify(a[name]) !== JSON.stringify(b[name]),
    );
  const marks = new Map<string, Mark>();
  for (const node of draft.nodes) {
    const before = old && nodeOf(old, node.id);
    const label = before ? differ(before, node) && "Changed" : old && "New";
    if (label) marks.set(node.id, { tone: "accent", label, text: label });
  }
  return marks;
}
