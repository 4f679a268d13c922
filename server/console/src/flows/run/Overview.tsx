import { Pencil } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "react-router";

import { path } from "../../api/client";
import type { Run } from "../../api/types";
import { ActionForm } from "../../chat/ActionForm";
import { MessageView } from "../../chat/MessageView";
import { Outcome } from "../../chat/Transcript";
import { Button } from "../../ui/Button";
import { Notice } from "../../ui/feedback";
import { duration, number, words } from "../../ui/format";
import { Facts } from "../../ui/Table";
import { flowLink, flowRunLink } from "../links";
import { Group, Panel } from "../Panel";
import { InputsDialog } from "./dialogs";
import { isHeld, type FlowRun } from "./state";
import { useExchange, type Steering } from "./useFlowRun";

function shown(value: unknown) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return ["", "[]", "{}"].includes(text) ? "None" : text;
}

interface Props {
  run: Run;
  flow: FlowRun;
  steering: Steering;
  steps: ReactNode;
}

export function Overview({ run, flow, steering, steps }: Props) {
  const { question, answers } = useExchange(run);
  const [isChanging, setChanging] = useState(false);
  const calls = run.required_action?.submit_tool_outputs.tool_calls;
  const { spent, budget } = flow;
  const inputs = Object.entries(flow.inputs);
  const change = isHeld(flow) && (
    <Button compact icon={Pencil} onPress={() => setChanging(true)}>
      Change inputs
    </Button>
  );
  return (
    <Panel title="Run">
      {question && <MessageView message={question} />}
      {calls && <ActionForm key={calls[0]?.id} calls={calls} onSubmit={steering.submit} />}
      {isHeld(flow) && (
        <Notice tone="neutral">
          Select a step to change its output or settings, or add a source. Then resume.
        </Notice>
      )}
      {answers.map((answer) => (
        <MessageView key={answer.id} message={answer} />
      ))}
      <Outcome run={run} />
      {flow.exhausted && <Notice tone="warning">The run spent its budget of {flow.exhausted}.</Notice>}
      <hr />
      {steps}
      <Group title="Spent">
        <Facts
          facts={[
            ["Executions", `${number(spent.executions)} of ${number(budget.executions)}`],
            ["Tokens", `${number(spent.tokens)} of ${number(budget.tokens)}`],
            ["Time", `${duration(spent.seconds)} of ${number(budget.seconds)} s`],
          ]}
        />
      </Group>
      {inputs.length > 0 && (
        <Group title="Inputs" action={change}>
          <Facts facts={inputs.map(([name, value]) => [words(name), shown(value)])} />
        </Group>
      )}
      {flow.added.length > 0 && (
        <Group title="Sources that you added">
          {flow.added.map(({ title, url, text }, at) => (
            <p key={at} className="truncate small">
              {title ?? url ?? text?.slice(0, 200)}
            </p>
          ))}
        </Group>
      )}
      <p className="row wrap small related">
        <Link to={flowLink(flow.flow_id)}>Open the flow</Link>
        <Link to={path`/threads/${run.thread_id}?run=${run.id}`}>Open the thread</Link>
        {flow.rerun_of && <Link to={flowRunLink(run.thread_id, flow.rerun_of)}>Open the earlier run</Link>}
      </p>
      {isChanging && <InputsDialog flow={flow} steering={steering} onClose={() => setChanging(false)} />}
    </Panel>
  );
}
