import { useState } from "react";
import { useNavigate } from "react-router";

import type { Health } from "../../admin/types";
import { api } from "../../api/client";
import { useAll, useApi } from "../../api/queries";
import type { Assistant, AssistantSettings, List, Run } from "../../api/types";
import { SearchSettings } from "../../assistants/FileSettings";
import { ModelSelect } from "../../assistants/ModelSelect";
import { assistantName } from "../../assistants/settings";
import { useStore } from "../../stores/StoreFiles";
import { FormDialog } from "../../ui/Dialog";
import { Select, TextField } from "../../ui/fields";
import { words } from "../../ui/format";
import { flowName, type Flow } from "../document";
import { FlowInputs } from "../FlowInputs";
import { flowRunLink } from "../links";

const NEW = { id: "new", label: "A new assistant" };

/** Starts a run on a new thread. The store and the inputs are that run's, and no assistant is changed. */
export function StartDialog({ flow, onClose }: { flow: Flow; onClose: () => void }) {
  const navigate = useNavigate();
  const assistants = useAll<Assistant>("/assistants");
  const models = useApi<List<Health>>("/locum/models/health").data?.data;
  const [message, setMessage] = useState("");
  const [chosenId, choose] = useState<string>();
  const [inputs, setInputs] = useState({});
  const [settings, setSettings] = useState(() => settingsFor(flow));
  const store = useStore(settings.tool_resources.file_search?.vector_store_ids[0]);
  const runsIt = (assistant: Assistant) => assistant.locum?.flow_id === flow.id;
  const assistant = assistants.data?.find((each) => (chosenId ? each.id === chosenId : runsIt(each)));
  const model = settings.model || models?.find((each) => each.is_default)?.id;
  const ownInputs = assistant && runsIt(assistant) ? assistant.locum?.inputs : undefined;
  const schemas = withDefaults(flow.inputs, ownInputs);

  async function start() {
    if (store.data?.file_counts.in_progress) throw new Error("Wait until the documents have been indexed.");
    const runner = assistant ?? (await api.post<Assistant>("/assistants", { ...settings, model }));
    // Should the run be refused, a second try must not make a second assistant.
    if (!assistant) await assistants.refetch().then(() => choose(runner.id));
    const run = await api.post<Run>("/threads/runs", {
      assistant_id: runner.id,
      thread: { messages: [{ role: "user", content: message }], tool_resources: settings.tool_resources },
      locum: { ...runner.locum, ...settings.locum, inputs: { ...ownInputs, ...inputs } },
    });
    await navigate(flowRunLink(run.thread_id, run.id));
  }

  return (
    <FormDialog title={`Run ${flowName(flow)}`} action="Start" onSubmit={start} onClose={onClose}>
      <TextField label="Message" rows={2} autoFocus isRequired value={message} onChange={setMessage} />
      <div className="even">
        <Select
          label="Assistant"
          options={[
            NEW,
            ...(assistants.data ?? []).map((each) => ({ id: each.id, label: assistantName(each) })),
          ]}
          value={assistant?.id ?? NEW.id}
          onChange={choose}
        />
        {!assistant && (
          <ModelSelect value={model ?? null} onChange={(id) => setSettings({ ...settings, model: id })} />
        )}
      </div>
      <SearchSettings
        settings={settings}
        change={(changes) => setSettings((now) => ({ ...now, ...changes(now) }))}
      />
      {Object.keys(schemas).length > 0 && (
        <details
          className="more"
          open={Object.values(schemas).some((schema) => schema.default === undefined)}
        >
          <summary>
            Inputs <span className="muted">{Object.keys(schemas).map(words).join(", ")}</span>
          </summary>
          <div className="stack">
            <FlowInputs schemas={schemas} values={inputs} onChange={setInputs} />
          </div>
        </details>
      )}
    </FormDialog>
  );
}

function withDefaults(schemas: Flow["inputs"] = {}, values: Record<string, unknown> = {}) {
  return Object.fromEntries(
    Object.entries(schemas).map(([name, schema]) => [
      name,
      { ...schema, default: values[name] ?? schema.default },
    ]),
  );
}

const settingsFor = (flow: Flow): AssistantSettings => ({
  name: flowName(flow),
  model: "",
  instructions: null,
  tools: [],
  tool_resources: {},
  temperature: 1,
  response_format: "auto",
  locum: { architecture: "flow", flow_id: flow.id },
});
