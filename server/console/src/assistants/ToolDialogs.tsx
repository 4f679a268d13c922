import { useState } from "react";

import type { FunctionDefinition, ServerTool } from "../api/types";
import { FormDialog } from "../ui/Dialog";
import { Switch, TextField } from "../ui/fields";
import { parsed } from "../ui/format";
import { SERVER_TOOLS, SETTINGS, type Setting } from "./serverTools";

interface Props<T> {
  initial: T;
  onSubmit: (value: T) => void;
  onClose: () => void;
}

export function FunctionDialog({ initial, onSubmit, onClose }: Props<FunctionDefinition>) {
  const [name, setName] = useState(initial.name);
  const [description, setDescription] = useState(initial.description ?? "");
  const [schema, setSchema] = useState(JSON.stringify(initial.parameters, null, 2));
  const submit = () => onSubmit({ ...initial, name, description, parameters: parsed(schema) as object });
  return (
    <FormDialog title="Function" action="Done" onSubmit={submit} onClose={onClose}>
      <TextField
        label="Name"
        placeholder="get_weather"
        mono
        value={name}
        onChange={setName}
        validate={(text) => (/^[\w-]{1,64}$/.test(text) ? null : "Use up to 64 letters, digits, _ or -.")}
        autoFocus
      />
      <TextField
        label="Description"
        help="Tells the model when to call it."
        value={description}
        onChange={setDescription}
      />
      <TextField
        label="Parameters"
        help="A JSON Schema."
        rows={6}
        mono
        value={schema}
        onChange={setSchema}
        validate={(text) => (parsed(text)?.constructor === Object ? null : "This is not a JSON object.")}
      />
    </FormDialog>
  );
}

export function ServerToolDialog({ initial, onSubmit, onClose }: Props<ServerTool>) {
  const { label, settings } = SERVER_TOOLS[initial.type];
  const [typed, setTyped] = useState<Partial<Record<Setting, string>>>({});
  const [approval, setApproval] = useState(initial.require_approval);

  function submit() {
    const changes = Object.entries(typed).map(
      ([name, text]) =>
        [name, text.trim() ? SETTINGS[name as Setting].notation.read(text.trim()) : undefined] as const,
    );
    onSubmit({ ...initial, ...Object.fromEntries(changes), require_approval: approval });
  }

  return (
    <FormDialog title={label} action="Done" onSubmit={submit} onClose={onClose}>
      {settings.map((name, at) => {
        const { notation, ...text } = SETTINGS[name];
        const value =
          typed[name] ?? (initial[name] === undefined ? "" : notation.write(initial[name] as never));
        return (
          <TextField
            key={name}
            {...text}
            rows={notation.rows}
            mono={!!notation.rows}
            value={value}
            onChange={(now) => setTyped({ ...typed, [name]: now })}
            autoFocus={at === 0}
          />
        );
      })}
      <Switch
        label="Ask before each call"
        help={
          Array.isArray(approval)
            ? `Only for ${approval.join(", ")}.`
            : "The run waits until a person approves."
        }
        isSelected={!!approval}
        onChange={setApproval}
      />
    </FormDialog>
  );
}
