/** The ways to change a run. One that has ended is not changed, but run again with the change. */

import { useState } from "react";

import type { TraceEntry } from "../../api/types";
import { FileDrop, UploadList } from "../../files/FileDrop";
import { FileChips } from "../../files/stored";
import { useUploads } from "../../files/upload";
import { FormDialog } from "../../ui/Dialog";
import { Segments, TextField } from "../../ui/fields";
import { nodeName, withNulls, type FlowNode } from "../document";
import { FlowInputs } from "../FlowInputs";
import { NodeSettings, written } from "../SettingField";
import type { FlowRun } from "./state";
import type { Steering } from "./useFlowRun";

interface Props {
  flow: FlowRun;
  steering: Steering;
  onClose: () => void;
}

function changing({ flow, steering, onClose }: Props, change: () => object) {
  const hasEnded = flow.status === "ended";
  const onSubmit = () => (hasEnded ? steering.rerun(change()) : steering.steer("edit", change()));
  return { action: hasEnded ? "Rerun" : "Apply", onSubmit, onClose };
}

function Consequence({ flow }: Props) {
  return (
    <p className="field-help">
      {flow.status === "ended"
        ? "A new run goes on from here, and reuses the results that came before."
        : "Whatever came after it runs again when you resume."}
    </p>
  );
}

export function OutputDialog({ entry, isText, ...props }: Props & { entry: TraceEntry; isText: boolean }) {
  const [text, setText] = useState(written(entry.output ?? undefined));
  function output(): unknown {
    try {
      return isText ? text : JSON.parse(text);
    } catch (error) {
      throw new Error(`The output must be JSON. ${(error as Error).message}.`, { cause: error });
    }
  }
  return (
    <FormDialog title="Edit output" wide {...changing(props, () => ({ entry: entry.id, output: output() }))}>
      <TextField label="Output" rows={6} mono={!isText} autoFocus value={text} onChange={setText} />
      <Consequence {...props} />
    </FormDialog>
  );
}

export function SettingsDialog({ node, entry, ...props }: Props & { node: FlowNode; entry?: TraceEntry }) {
  const [settings, setSettings] = useState({});
  const change = () => ({ node: node.id, entry: entry?.id, settings: withNulls(settings) });
  return (
    <FormDialog title={`Settings of ${nodeName(node)}`} wide {...changing(props, change)}>
      <NodeSettings
        node={{ ...node, ...settings }}
        onChange={(name, value) => setSettings({ ...settings, [name]: value })}
      />
      <Consequence {...props} />
    </FormDialog>
  );
}

export function InputsDialog(props: Props) {
  const [inputs, setInputs] = useState(props.flow.inputs);
  const schemas = props.flow.document.inputs ?? {};
  const filled = () =>
    Object.entries(schemas).map(([name, schema]) => [name, inputs[name] ?? schema.default] as const);
  return (
    <FormDialog title="Change inputs" {...changing(props, () => ({ inputs: Object.fromEntries(filled()) }))}>
      <FlowInputs schemas={schemas} values={inputs} onChange={setInputs} />
      <p className="field-help">They apply to what has yet to run.</p>
    </FormDialog>
  );
}

const FORMS = [
  { id: "url", label: "Web page" },
  { id: "file_id", label: "File" },
  { id: "text", label: "Text" },
] as const;

export function SourceDialog({ steering, onClose }: Omit<Props, "flow">) {
  const [form, setForm] = useState<(typeof FORMS)[number]["id"]>("url");
  const [given, setGiven] = useState({ url: "", file_id: "", text: "", title: "" });
  const uploads = useUploads();
  const set = (name: keyof typeof given) => (value: string) => setGiven((now) => ({ ...now, [name]: value }));
  const field = (name: keyof typeof given) => ({ value: given[name], onChange: set(name) });

  function add() {
    if (!given[form]) throw new Error(uploads.isBusy ? "Wait for the upload to finish." : "Choose a file.");
    return steering.steer("sources", { [form]: given[form].trim(), title: given.title || undefined });
  }
  return (
    <FormDialog title="Add a source" action="Add" onSubmit={add} onClose={onClose}>
      <Segments label="Kind of source" options={FORMS} value={form} onChange={setForm} />
      {form === "url" && (
        <TextField label="Address" placeholder="https://" autoFocus isRequired {...field("url")} />
      )}
      {form === "text" && <TextField label="Text" rows={4} isRequired {...field("text")} />}
      {form === "file_id" &&
        (given.file_id ? (
          <FileChips ids={[given.file_id]} onRemove={() => set("file_id")("")} />
        ) : (
          <FileDrop
            label="Drop one document"
            onFiles={(files) => uploads.add(files.slice(0, 1), ({ id }) => set("file_id")(id))}
          />
        ))}
      <UploadList {...uploads} />
      <TextField label="Title" placeholder="Optional" {...field("title")} />
    </FormDialog>
  );
}
