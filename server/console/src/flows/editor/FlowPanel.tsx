import { Pencil, Plus, X } from "lucide-react";
import { useState } from "react";

import { Button, IconButton } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { Notice } from "../../ui/feedback";
import { Select, TextField } from "../../ui/fields";
import type { Selection } from "../canvas/Canvas";
import type { Budget, FlowDocument, InputSchema, Problem } from "../document";
import { FlowInput } from "../FlowInputs";
import type { Setting } from "../kinds";
import { Group, Panel } from "../Panel";
import { errorIn, SettingField } from "../SettingField";
import type { Edit } from "./edits";

interface Props {
  document: FlowDocument;
  problems: Problem[];
  isBundled: boolean;
  edit: Edit;
  onSelect: (selection: Selection) => void;
}

type Own = Setting & { name: keyof FlowDocument };

const MAIN: Own[] = [
  { name: "name", label: "Name", form: "text", isProse: true, placeholder: "Untitled flow" },
  { name: "description", label: "Description", form: "text", isProse: true, rows: 2 },
  { name: "output", label: "Answer", form: "text", rows: 1, placeholder: "The value of the last node" },
];
const PARTIAL: Own = { name: "partial_output", label: "Answer when it is spent", form: "text", rows: 1 };
const LIMITS: (Setting & { name: keyof Budget })[] = [
  { name: "executions", label: "Executions", form: "number", placeholder: "1,000" },
  { name: "tokens", label: "Tokens", form: "number", placeholder: "1,000,000" },
  { name: "seconds", label: "Seconds", form: "number", placeholder: "1,800" },
];

export function FlowPanel({ document, problems, isBundled, edit, onSelect }: Props) {
  const set = (name: keyof FlowDocument, value: unknown) => edit((now) => ({ ...now, [name]: value }), name);
  const field = (setting: Own) => (
    <SettingField
      key={setting.name}
      setting={setting}
      value={document[setting.name]}
      error={errorIn(problems, setting.name)}
      onChange={(value) => set(setting.name, value)}
    />
  );
  const show = (node: string) => (
    <Button compact aria-label={`Show ${node}`} onPress={() => onSelect({ node })}>
      Show
    </Button>
  );
  return (
    <Panel title="Flow">
      {isBundled && <Notice tone="neutral">This flow comes with Locum. Changes are saved as a copy.</Notice>}
      {problems.map(({ message, node }, at) => (
        <Notice key={at} tone="danger" action={node && show(node)}>
          {message}
        </Notice>
      ))}
      {MAIN.map(field)}
      <Inputs inputs={document.inputs ?? {}} onChange={(inputs) => edit((now) => ({ ...now, inputs }))} />
      <details className="more">
        <summary>Budget of a run</summary>
        <div className="stack">
          {LIMITS.map((limit) => (
            <SettingField
              key={limit.name}
              setting={limit}
              value={document.budget?.[limit.name]}
              onChange={(value) => set("budget", { ...document.budget, [limit.name]: value })}
            />
          ))}
          {field(PARTIAL)}
        </div>
      </details>
    </Panel>
  );
}

interface InputsProps {
  inputs: Record<string, InputSchema>;
  onChange: (inputs: Record<string, InputSchema>) => void;
}

function Inputs({ inputs, onChange }: InputsProps) {
  const [opened, setOpened] = useState<string>();
  const all = Object.entries(inputs);
  const add = (
    <Button compact icon={Plus} onPress={() => setOpened("")}>
      Add input
    </Button>
  );
  return (
    <Group title="Inputs" action={add}>
      {!all.length && (
        <p className="field-help">Settings that each run may give, such as a tone or a depth.</p>
      )}
      {all.map(([name, schema]) => (
        <div key={name} className="row listed">
          <code className="truncate">{name}</code>
          <span className="muted grow truncate">
            {schema.default === undefined ? "required" : JSON.stringify(schema.default)}
          </span>
          <IconButton compact icon={Pencil} label={`Edit ${name}`} onPress={() => setOpened(name)} />
          <IconButton
            compact
            icon={X}
            label={`Remove ${name}`}
            onPress={() => onChange(Object.fromEntries(all.filter(([other]) => other !== name)))}
          />
        </div>
      ))}
      {opened !== undefined && (
        <InputDialog old={opened} inputs={inputs} onChange={onChange} onClose={() => setOpened(undefined)} />
      )}
    </Group>
  );
}

const TYPES = [
  { id: "string", label: "Text" },
  { id: "integer", label: "Whole number" },
  { id: "number", label: "Number" },
  { id: "boolean", label: "Yes or no" },
  { id: "array", label: "List" },
  { id: "object", label: "JSON object" },
];

function InputDialog({ old, inputs, onChange, onClose }: InputsProps & { old: string; onClose: () => void }) {
  const [name, setName] = useState(old);
  const [schema, setSchema] = useState(inputs[old] ?? { type: "string" });

  function retype(type: string) {
    const more = type === "array" ? { items: { type: "string" } } : type === "boolean" && { default: false };
    setSchema({ type, description: schema.description, ...more });
  }
  function keep() {
    const all = Object.entries(inputs).map((pair) => (pair[0] === old ? [name, schema] : pair));
    onChange({ ...(Object.fromEntries(all) as typeof inputs), [name]: schema });
  }
  return (
    <FormDialog title={old ? "Edit input" : "Add input"} action="Done" onSubmit={keep} onClose={onClose}>
      <TextField
        label="Name"
        mono
        autoFocus
        isRequired
        help={`Templates read it as {{ inputs.${name || "name"} }}.`}
        validate={(text) =>
          text !== old && Object.hasOwn(inputs, text) ? "Another input has this name." : null
        }
        value={name}
        onChange={setName}
      />
      <Select label="Type" options={TYPES} value={schema.type ?? null} onChange={retype} />
      <FlowInput
        key={schema.type}
        label="Default"
        schema={{
          type: schema.type,
          items: schema.items,
          description: "Without one, each run must give it.",
        }}
        value={schema.default}
        onChange={(value) => setSchema({ ...schema, default: value })}
      />
      <TextField
        label="Description"
        value={schema.description ?? ""}
        onChange={(text) => setSchema({ ...schema, description: text || undefined })}
      />
    </FormDialog>
  );
}
