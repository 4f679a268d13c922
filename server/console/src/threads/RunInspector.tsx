import { useQuery } from "@tanstack/react-query";
import { ListTree } from "lucide-react";
import { useMemo } from "react";
import { Link } from "react-router";

import { path } from "../api/client";
import { fetchAll, useApi } from "../api/queries";
import { useTrace } from "../api/trace";
import { isActive, type Message, type Run, type Step } from "../api/types";
import { WITH_PASSAGES } from "../chat/citations";
import { CanvasLink, Outcome } from "../chat/Transcript";
import { runRoute } from "../chat/useConversation";
import { Button } from "../ui/Button";
import { Data, Id } from "../ui/Code";
import { ErrorNotice, Loaded, Status } from "../ui/feedback";
import { moment, number } from "../ui/format";
import { Facts } from "../ui/Table";
import { endOf, inOrder, isStep, startOf } from "./timeline";
import { EntryRow, Fold, StepRow, wholeSeconds } from "./TimelineRows";
import "./threads.css";

export function RunInspector({ threadId, runId }: { threadId: string; runId: string }) {
  const run = useApi<Run>(
    runRoute({ id: runId, thread_id: threadId }),
    {},
    { refetchInterval: ({ state }) => (state.data && isActive(state.data) ? 1000 : false) },
  );
  return (
    <Loaded query={run}>
      {(found) => (
        <div className="stack" key={found.id}>
          <Summary run={found} />
          <Outcome run={found} />
          <Timeline run={found} />
          <div>
            <Fold title="Instructions">{() => <Data value={found.instructions || "None"} />}</Fold>
            <Fold title="The run as JSON">{() => <Data value={found} />}</Fold>
          </div>
        </div>
      )}
    </Loaded>
  );
}

function Summary({ run }: { run: Run }) {
  const end = endOf(run);
  const { usage } = run;
  return (
    <>
      <div className="row wrap">
        <Status status={run.status} />
        <Id id={run.id} />
        <CanvasLink run={run} />
      </div>
      <Facts
        facts={[
          ["Assistant", <Link to={path`/assistants/${run.assistant_id}`}>{run.assistant_id}</Link>],
          ["Model", run.model],
          ["Started", moment(run.created_at)],
          ["Took", end && wholeSeconds(end - run.created_at)],
          ["Tokens", usage && `${number(usage.prompt_tokens)} in, ${number(usage.completion_tokens)} out`],
          ...Object.entries(run.metadata),
        ]}
      />
    </>
  );
}

function Timeline({ run }: { run: Run }) {
  const route = `${runRoute(run)}/steps`;
  const steps = useQuery({
    queryKey: [route, run.status],
    queryFn: ({ signal }) => fetchAll<Step>(route, WITH_PASSAGES, signal),
    refetchInterval: isActive(run) && 1000,
    placeholderData: (earlier) => earlier,
  });
  const trace = useTrace(run.thread_id, run.id);
  const byParent = useMemo(() => Map.groupBy(trace.entries, (entry) => entry.parent_id), [trace.entries]);
  const ends = [endOf(run), ...(steps.data ?? []).map((step) => endOf(step) ?? step.created_at)];
  const traceEnd = trace.entries.reduce(
    (last, entry) => Math.max(last, entry.ended_at ?? entry.started_at),
    0,
  );
  const span = { start: run.created_at, end: Math.max(run.created_at + 1, traceEnd, ...ends.map(Number)) };
  return (
    <Loaded query={steps}>
      {(found) => (
        <>
          <ol className="plain-list timeline" aria-label="Timeline">
            {inOrder(found, byParent.get(null) ?? []).map((item, at, all) =>
              isStep(item) ? (
                <StepRow
                  key={item.id}
                  step={item}
                  threadId={run.thread_id}
                  span={span}
                  notBefore={startOf(all[at - 1] ?? item)}
                />
              ) : (
                <EntryRow key={item.id} entry={item} byParent={byParent} span={span} />
              ),
            )}
          </ol>
          <ErrorNotice error={trace.error} />
        </>
      )}
    </Loaded>
  );
}

export function InspectButton({
  message,
  onInspect,
}: {
  message: Message;
  onInspect: (runId: string) => void;
}) {
  const { run_id: runId } = message;
  if (!runId || message.status === "in_progress") return null;
  return (
    <Button variant="quiet" compact icon={ListTree} onPress={() => onInspect(runId)}>
      Inspect run
    </Button>
  );
}
