import { X } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";

import { useAll, useApi } from "../api/queries";
import type { List, Model, VectorStore } from "../api/types";
import { storeName } from "../stores/StoreFiles";
import { IconButton } from "../ui/Button";
import { NumberField, Select, Switch, TextField, type Option } from "../ui/fields";
import { parsed } from "../ui/format";
import { flowName, FLOWS, RESEARCH, type Flow, type FlowNode, type Problem } from "./document";
import { CONTROL, KINDS, type Setting } from "./kinds";
import { flowLink } from "./links";

interface Props {
  setting: Setting;
  value: unknown;
  error?: string;
  /** `undefined` leaves the setting out. */
  onChange: (value: unknown) => void;
}

export const errorIn = (problems: Problem[], field: string) =>
  problems
    .filter((problem) => problem.field === field)
    .map((problem) => problem.message)
    .join(" ");

export const written = (value: unknown) =>
  typeof value === "string" ? value : value === undefined ? "" : JSON.stringify(value, null, 2);

export function SettingField(props: Props) {
  const { setting, value, error, onChange } = props;
  const { label, help, placeholder } = setting;
  switch (setting.form) {
    case "switch":
      return <Switch label={label} isSelected={!!value} onChange={(isOn) => onChange(isOn || undefined)} />;
    case "number":
      return (
        <NumberField
          {...{ label, help, placeholder, error }}
          value={typeof value === "number" ? value : NaN}
          onChange={(number) => onChange(Number.isNaN(number) ? undefined : number)}
        />
      );
    case "choice":
      return <Choice {...props} options={setting.options ?? []} />;
    case "model":
      return <ModelChoice {...props} />;
    case "flow":
      return <FlowChoice {...props} />;
    case "stores":
      return <StoresChoice {...props} />;
    default:
      return <Written {...props} />;
  }
}

/** JSON that is half typed is kept as a text, so it is not lost and the flow cannot be saved with it. */
function Written({ setting, value, error, onChange }: Props) {
  const { label, help, placeholder, rows, form, isProse, isRequired } = setting;
  const [typed, setTyped] = useState<{ text: string; value: unknown }>();

  function type(text: string) {
    const json = form === "text" ? null : parsed(text);
    const next = json && typeof json === "object" ? json : text || isRequired ? text : undefined;
    setTyped({ text, value: next });
    onChange(next);
  }
  return (
    <TextField
      {...{ label, help, placeholder, rows }}
      mono={!isProse}
      error={form === "json" && typeof value === "string" ? "This is not a JSON object." : error}
      value={typed && typed.value === value ? typed.text : written(value)}
      onChange={type}
    />
  );
}

const NONE = " ";

function Choice({ setting, value, error, onChange, options }: Props & { options: Option[] }) {
  const chosen = typeof value === "string" ? value : NONE;
  const all = [...(setting.isRequired ? [] : [{ id: NONE, label: setting.placeholder ?? "" }]), ...options];
  return (
    <Select
      label={setting.label}
      error={error}
      options={all.some(({ id }) => id === chosen) ? all : [...all, { id: chosen, label: chosen }]}
      value={chosen}
      onChange={(id) => onChange(id === NONE ? undefined : id)}
    />
  );
}

function ModelChoice(props: Props) {
  const models = useApi<List<Model>>("/models").data?.data ?? [];
  return <Choice {...props} options={models.map(({ id }) => ({ id, label: id }))} />;
}

function FlowChoice(props: Props) {
  const own = useAll<Flow>(FLOWS).data?.map((flow) => ({ id: flow.id, label: flowName(flow) })) ?? [];
  return (
    <div className="stack tight">
      <Choice {...props} options={[{ id: RESEARCH, label: "research" }, ...own]} />
      <Link className="small" to={flowLink(String(props.value))}>
        Open that flow
      </Link>
    </div>
  );
}

function StoresChoice({ setting: { label, help }, value = [], error, onChange }: Props) {
  const ids = value as string[];
  const stores = useAll<VectorStore>("/vector_stores").data ?? [];
  const options = stores.map((store) => ({ id: store.id, label: storeName(store) }));
  return (
    <div className="stack tight">
      <Select
        {...{ label, help, error }}
        placeholder="Add a store"
        options={options.filter(({ id }) => !ids.includes(id))}
        value={null}
        onChange={(id) => onChange([...ids, id])}
      />
      {ids.map((id) => {
        const name = options.find((option) => option.id === id)?.label ?? id;
        const remove = () => onChange(ids.filter((other) => other !== id));
        return (
          <div key={id} className="row listed">
            <span className="grow truncate">{name}</span>
            <IconButton compact icon={X} label={`Remove ${name}`} onPress={remove} />
          </div>
        );
      })}
    </div>
  );
}

interface NodeSettingsProps {
  node: FlowNode;
  problems?: Problem[];
  onChange: (name: string, value: unknown) => void;
}

export function NodeSettings({ node, problems = [], onChange }: NodeSettingsProps) {
  const { main, more } = KINDS[node.type];
  const rest = [...CONTROL, ...more];
  const [isOpen, setOpen] = useState(!!(node.each ?? node.when));
  const field = (setting: Setting) => (
    <SettingField
      key={setting.name}
      setting={setting}
      value={node[setting.name]}
      error={errorIn(problems, setting.name)}
      onChange={(value) => onChange(setting.name, value)}
    />
  );
  return (
    <>
      {main.map(field)}
      <details
        className="more"
        open={isOpen || rest.some(({ name }) => errorIn(problems, name))}
        onToggle={(event) => setOpen(event.currentTarget.open)}
      >
        <summary>Conditions, lists and more</summary>
        <div className="stack">{rest.map(field)}</div>
      </details>
    </>
  );
}
