import type { Architecture } from "../api/types";
import { NumberField, Select, TextField } from "../ui/fields";
import { CodeSettings, SearchSettings } from "./FileSettings";
import { FlowSettings } from "./FlowSettings";
import { ModelSelect } from "./ModelSelect";
import { architectureOf, ARCHITECTURES, type Editing } from "./settings";
import { ToolList } from "./ToolList";

export function SettingsForm(editing: Editing) {
  const { settings, change } = editing;
  const architecture = architectureOf(settings);

  function setArchitecture(chosen: Architecture) {
    if (chosen === architecture) return;
    change(({ locum }) => ({ locum: { tools: locum?.tools, architecture: chosen } }));
  }

  return (
    <div className="pane-content stack settings">
      <TextField
        label="Name"
        value={settings.name ?? ""}
        onChange={(name) => change(() => ({ name: name || null }))}
        maxLength={256}
      />
      <TextField
        label="Instructions"
        placeholder="You answer questions about our products, briefly and politely."
        rows={4}
        value={settings.instructions ?? ""}
        onChange={(text) => change(() => ({ instructions: text || null }))}
      />
      <div className="pair">
        <ModelSelect value={settings.model} onChange={(model) => change(() => ({ model }))} />
        <Select
          label="Architecture"
          options={ARCHITECTURES}
          value={architecture}
          onChange={setArchitecture}
        />
      </div>
      {architecture === "flow" && <FlowSettings {...editing} />}
      {architecture !== "chatbot" && <SearchSettings {...editing} />}
      {architecture === "assistant" && <CodeSettings {...editing} />}
      {(architecture === "assistant" || architecture === "flow") && <ToolList {...editing} />}
      <Sampling {...editing} />
    </div>
  );
}

function Sampling({ settings, change }: Editing) {
  const format = settings.response_format;
  const type = format === "auto" ? "text" : format.type;
  const formats = [
    { id: "text", label: "Text" },
    { id: "json_object", label: "JSON" },
    ...(type === "json_schema" ? [{ id: type, label: "JSON schema" }] : []),
  ];
  return (
    <div className="pair group">
      <NumberField
        label="Temperature"
        minValue={0}
        maxValue={2}
        step={0.01}
        value={settings.temperature}
        onChange={(value) => change(() => ({ temperature: Number.isNaN(value) ? 1 : value }))}
      />
      <Select
        label="Answer format"
        options={formats}
        value={type}
        onChange={(chosen) =>
          chosen !== type &&
          change(() => ({ response_format: chosen === "text" ? "auto" : { type: chosen } }))
        }
      />
    </div>
  );
}
