import { useState } from "react";

import { Switch, TextField } from "../ui/fields";
import { commaList, parsed, words } from "../ui/format";
import type { InputSchema } from "./document";

type Values = Record<string, unknown>;

interface Props {
  schemas: Record<string, InputSchema> | undefined;
  values: Values;
  onChange: (values: Values) => void;
}

/** A flow's inputs. One that is left empty keeps its default; the server says what is wrong with a value. */
export function FlowInputs({ schemas = {}, values, onChange }: Props) {
  return Object.entries(schemas).map(([name, schema]) => (
    <FlowInput
      key={name}
      label={words(name)}
      schema={schema}
      value={values[name]}
      onChange={(value) => onChange({ ...values, [name]: value })}
    />
  ));
}

interface InputProps {
  label: string;
  schema: InputSchema;
  value: unknown;
  onChange: (value: unknown) => void;
}

const isTextList = (schema: InputSchema) => schema.type === "array" && schema.items?.type === "string";

function write(value: unknown, schema: InputSchema) {
  if (isTextList(schema) && Array.isArray(value)) return value.join(", ");
  return typeof value === "string" ? value : value === undefined ? "" : JSON.stringify(value);
}

function read(text: string, schema: InputSchema) {
  if (text === "") return undefined;
  return schema.type === "string" ? text : isTextList(schema) ? commaList(text) : parsed(text);
}

export function FlowInput({ label, schema, value, onChange }: InputProps) {
  const [text, setText] = useState(write(value, schema));
  const common = { label, help: schema.description };
  if (schema.type === "boolean")
    return <Switch {...common} isSelected={!!(value ?? schema.default)} onChange={onChange} />;
  return (
    <TextField
      {...common}
      placeholder={write(schema.default, schema) || (isTextList(schema) ? "With commas between them" : "")}
      value={text}
      onChange={(typed) => {
        setText(typed);
        onChange(read(typed, schema));
      }}
    />
  );
}
