import { useMutation } from "@tanstack/react-query";
import { CircleStop, FilePlus2, Pause, Play, Save } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";

import { isActive, type Run } from "../../api/types";
import { Button } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { Badge, ErrorNotice, Loaded, Status } from "../../ui/feedback";
import { words } from "../../ui/format";
import { NameDialog } from "../../ui/NameDialog";
import { Page } from "../../ui/Page";
import { flowName } from "../document";
import { flowLink } from "../links";
import { SourceDialog } from "./dialogs";
import { RunView } from "./RunView";
import { isHeld, type FlowRun } from "./state";
import { useFlowRun, type Steering } from "./useFlowRun";

const PARENT = { to: "/flows", label: "Flows" };

export function RunPage() {
  const { threadId = "", runId = "" } = useParams();
  const { run, flow, trace, steering } = useFlowRun(threadId, runId);
  if (!run.data || !flow.data)
    return (
      <Page title="Run" parent={PARENT}>
        <Loaded query={{ ...(run.data ? flow : run), data: undefined }}>{() => null}</Loaded>
      </Page>
    );

  const shared = { run: run.data, flow: flow.data, steering };
  return (
    <Page
      key={runId}
      fill
      title={flowName(flow.data.document)}
      parent={PARENT}
      badge={
        isHeld(flow.data) ? (
          <Badge tone="warning">{words(flow.data.status)}</Badge>
        ) : (
          <Status status={run.data.status} />
        )
      }
      actions={<Controls {...shared} />}
    >
      <ErrorNotice error={trace.error ?? flow.error} />
      <RunView {...shared} trace={trace.entries} />
    </Page>
  );
}

function Controls({ run, flow, steering }: { run: Run; flow: FlowRun; steering: Steering }) {
  const [opened, open] = useState<"source" | "cancel" | "save">();
  const steer = useMutation({ mutationFn: (action: "pause" | "resume") => steering.steer(action) });
  const navigate = useNavigate();
  const close = () => open(undefined);
  const isPaused = isHeld(flow);
  return (
    <>
      <Button variant={isActive(run) ? "quiet" : undefined} icon={Save} onPress={() => open("save")}>
        <span className="wide-only">Save as a flow</span>
      </Button>
      {isActive(run) && (
        <>
          <Button variant="quiet" icon={CircleStop} onPress={() => open("cancel")}>
            <span className="wide-only">Cancel run</span>
          </Button>
          {isPaused && (
            <Button icon={FilePlus2} onPress={() => open("source")}>
              Add a source
            </Button>
          )}
          <Button
            variant="primary"
            icon={isPaused ? Play : Pause}
            isDisabled={!isPaused && flow.status !== "running"}
            isPending={steer.isPending}
            onPress={() => steer.mutate(isPaused ? "resume" : "pause")}
          >
            {isPaused ? "Resume" : "Pause"}
          </Button>
        </>
      )}
      {opened === "source" && <SourceDialog steering={steering} onClose={close} />}
      {opened === "cancel" && (
        <FormDialog
          title="Cancel this run?"
          action="Stop it"
          danger
          onSubmit={steering.cancel}
          onClose={close}
        >
          <p className="muted">What it has done stays, and you can rerun it from any node.</p>
        </FormDialog>
      )}
      {opened === "save" && (
        <NameDialog
          title="Save as a flow"
          action="Save"
          initial={flowName(flow.document)}
          onSubmit={async (name) => navigate(flowLink((await steering.save(name)).id))}
          onClose={close}
        />
      )}
    </>
  );
}
