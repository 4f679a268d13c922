import { Link } from "react-router";

import { useAll, useApi } from "../api/queries";
import { type Flow, flowName, flowRoute, FLOWS, RESEARCH } from "../flows/document";
import { FlowInputs } from "../flows/FlowInputs";
import { flowLink } from "../flows/links";
import { ErrorNotice } from "../ui/feedback";
import { Select } from "../ui/fields";
import type { Editing } from "./settings";

export function FlowSettings({ settings: { locum }, change }: Editing) {
  const research = useApi<Flow>(flowRoute(RESEARCH));
  const own = useAll<Flow>(FLOWS);
  const flows = [...(research.data ? [research.data] : []), ...(own.data ?? [])];
  const flow = flows.find(({ id }) => id === locum?.flow_id);
  return (
    <div className="stack group">
      <Select
        label="Flow"
        placeholder="Choose a flow"
        options={flows.map((each) => ({ id: each.id, label: flowName(each) }))}
        value={locum?.flow_id ?? null}
        onChange={(id) =>
          id !== flow?.id && change((now) => ({ locum: { ...now.locum, flow_id: id, inputs: undefined } }))
        }
        help={flow && <Link to={flowLink(flow.id)}>Open on the canvas</Link>}
      />
      <ErrorNotice error={own.error ?? research.error} />
      <FlowInputs
        key={flow?.id}
        schemas={flow?.inputs}
        values={locum?.inputs ?? {}}
        onChange={(inputs) => change((now) => ({ locum: { ...now.locum, inputs } }))}
      />
    </div>
  );
}
