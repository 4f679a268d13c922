import { useMutation } from "@tanstack/react-query";
import { ShieldQuestion, SquareFunction } from "lucide-react";
import { useState } from "react";

import { SHOWN_IN_PLACE } from "../api/queries";
import type { FunctionCall } from "../api/types";
import { Button } from "../ui/Button";
import { Data } from "../ui/Code";
import { ErrorNotice } from "../ui/feedback";
import { Form, Segments, TextField } from "../ui/fields";
import { parsed } from "../ui/format";
import type { ToolOutput } from "./useConversation";

export const APPROVAL_PREFIX = "call_approval_";

const VERDICTS = [
  { id: "approve", label: "Approve" },
  { id: "deny", label: "Deny" },
];

export const isApproval = (call: FunctionCall) => call.id.startsWith(APPROVAL_PREFIX);

/** What a run waits for: the outputs of functions, and leave to call tools. */
export function ActionForm({
  calls,
  onSubmit,
}: {
  calls: FunctionCall[];
  onSubmit: (outputs: ToolOutput[]) => Promise<unknown>;
}) {
  const [outputs, setOutputs] = useState<Record<string, string>>({});
  const submit = useMutation({
    mutationFn: (given: typeof outputs) =>
      onSubmit(calls.map(({ id }) => ({ tool_call_id: id, output: given[id] ?? "" }))),
    meta: SHOWN_IN_PLACE,
  });
  const sole = calls.length === 1 ? calls.find(isApproval) : undefined;
  return (
    <Form className="card action" onSubmit={() => submit.mutate(outputs)}>
      {calls.map((call) => (
        <CallField
          key={call.id}
          call={call}
          isSole={call === sole}
          output={outputs[call.id]}
          onChange={(output) => setOutputs({ ...outputs, [call.id]: output })}
        />
      ))}
      <ErrorNotice error={submit.error} />
      <div className="row">
        {sole ? (
          VERDICTS.map(({ id, label }) => (
            <Button
              key={id}
              variant={id === "approve" ? "primary" : undefined}
              isDisabled={submit.isPending}
              onPress={() => submit.mutate({ [sole.id]: id })}
            >
              {label}
            </Button>
          ))
        ) : (
          <Button
            type="submit"
            variant="primary"
            isPending={submit.isPending}
            isDisabled={calls.some((call) => isApproval(call) && !outputs[call.id])}
          >
            Submit
          </Button>
        )}
      </div>
    </Form>
  );
}

interface CallProps {
  call: FunctionCall;
  /** A sole approval is answered by the form's own buttons. */
  isSole: boolean;
  output: string | undefined;
  onChange: (output: string) => void;
}

function CallField({ call, isSole, output, onChange }: CallProps) {
  const { name, arguments: text } = call.function;
  return (
    <div className="stack tight">
      <p className="row wrap">
        {isApproval(call) ? <ShieldQuestion /> : <SquareFunction />}
        <strong className="verbatim">{name}</strong>
        <span className="muted">{isApproval(call) ? "needs your approval" : "waits for its output"}</span>
      </p>
      <Data value={parsed(text)} />
      {!isApproval(call) && (
        <TextField
          label={`Output of ${name}`}
          hideLabel
          placeholder="What your function would return"
          rows={2}
          mono
          value={output ?? ""}
          onChange={onChange}
        />
      )}
      {isApproval(call) && !isSole && (
        <Segments
          label={`Decision on ${name}`}
          options={VERDICTS}
          value={output ?? null}
          onChange={onChange}
        />
      )}
    </div>
  );
}
