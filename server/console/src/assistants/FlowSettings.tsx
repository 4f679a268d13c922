import { useState } from "react";
import { Link } from "react-router";

import { useAll, useApi } from "../api/queries";
import { flowLink } from "../flows/links";
import { ErrorNotice } from "../ui/feedback";
import { Select, Switch, TextField } from "../ui/fields";
import { parsed, words } from "../ui/format";
import type { Editing } from "./settings";

interface InputSchema {
  type?: string;
  default?: unknown;
  description?: string;
}

interface Flow {
  id: string;
  name?: string;
  inputs?: Record<string, InputSchema>;
}

export function FlowSettings({ settings: { locum }, change }: Editing) {
  const research = useApi<Flow>("/locum/flows/flow_research");
  const own = useAll<Flow>("/locum/flows");
  const flows = [...(research.data ? [research.data] : []), ...(own.data ?? [])];
  const flow = flows.find(({ id }) => id === locum?.flow_id);
  const setInput = (name: string, value: unknown) =>
    change((now) => ({ locum: { ...now.locum, inputs: { ...now.locum?.inputs, [name]: value } } }));
  return (
    <div className="stack group">
      <Select
        label="Flow"
        placeholder="Choose a flow"
        options={flows.map(({ id, name }) => ({ id, label: name || id }))}
        value={locum?.flow_id ?? null}
        onChange={(id) =>
          id !== flow?.id && change((now) => ({ locum: { ...now.locum, flow_id: id, inputs: undefined } }))
        }
        help={flow && <Link to={flowLink(flow.id)}>Open on the canvas</Link>}
      />
      <ErrorNotice error={own.error ?? research.error} />
      {Object.entries(flow?.inputs ?? {}).map(([name, schema]) => (
        <FlowInput
          key={`${flow?.id ?? ""} ${name}`}
          label={words(name)}
          schema={schema}
          value={locum?.inputs?.[name]}
          onChange={(value) => setInput(name, value)}
        />
      ))}
    </div>
  );
}

interface InputProps {
  label: string;
  schema: InputSchema;
  value: unknown;
  onChange: (value: unknown) => void;
}

/** Left empty, an input keeps its default. The server says what is wrong with a value. */
function FlowInput({ label, schema, value, onChange }: InputProps) {
  const written = (given: unknown) =>
    typeof given === "string" ? given : given === undefined ? "" : JSON.stringify(given);
  const [text, setText] = useState(written(value));
  const common = { label, help: schema.description };
  if (schema.type === "boolean")
    return <Switch {...common} isSelected={!!(value ?? schema.default)} onChange={onChange} />;

  function type(typed: string) {
    setText(typed);
    onChange(typed === "" ? undefined : schema.type === "string" ? typed : parsed(typed));
  }
  return (
    <TextField
      {...common}
      mono={schema.type !== "string"}
      placeholder={written(schema.default)}
      value={text}
      onChange={type}
    />
  );
}
