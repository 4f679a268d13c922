import { Play, Plus, Telescope, WandSparkles, Workflow } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { useNavigate } from "react-router";

import { useApi, useList } from "../api/queries";
import { Button, LinkButton } from "../ui/Button";
import { Badge, Empty, Loaded } from "../ui/feedback";
import { ago, number } from "../ui/format";
import { Page } from "../ui/Page";
import { More, Table, type Column } from "../ui/Table";
import { flowName, flowRoute, FLOWS, RESEARCH, type Flow } from "./document";
import { flowLink } from "./links";
import { StartDialog } from "./run/StartDialog";
import "./flows.css";

const DraftDialog = lazy(async () => ({ default: (await import("./DraftDialog")).DraftDialog }));

const NEW = "/flows/new";

const COLUMNS: Column<Flow>[] = [
  { title: "Name", cell: flowName },
  { title: "Nodes", number: true, cell: (flow) => number(flow.nodes.length) },
  { title: "Most model calls", number: true, optional: true, cell: (flow) => number(flow.max_model_calls) },
  { title: "Version", number: true, optional: true, cell: (flow) => flow.version },
  { title: "Changed", optional: true, cell: (flow) => ago(flow.updated_at) },
];

export function FlowsPage() {
  const flows = useList<Flow>(FLOWS);
  const [isDrafting, setDrafting] = useState(false);
  const navigate = useNavigate();
  const create = (
    <>
      <Button icon={WandSparkles} onPress={() => setDrafting(true)}>
        Draft from a description
      </Button>
      <LinkButton variant="primary" icon={Plus} to={NEW}>
        New flow
      </LinkButton>
    </>
  );
  return (
    <Page title="Flows" actions={!!flows.data?.length && create}>
      <Research />
      <Loaded query={flows}>
        {(rows) =>
          rows.length ? (
            <Table label="Your flows" rows={rows} columns={COLUMNS} link={({ id }) => flowLink(id)} />
          ) : (
            <Empty icon={Workflow} title="No flows of your own yet" action={create}>
              A flow is a graph of prompts, searches, tools and code that an assistant follows. Draw one,
              describe one, or open the research flow and save a copy.
            </Empty>
          )
        }
      </Loaded>
      <More list={flows} />
      <Suspense>
        {isDrafting && (
          <DraftDialog
            onKeep={(draft) => void navigate(NEW, { state: draft })}
            onClose={() => setDrafting(false)}
          />
        )}
      </Suspense>
    </Page>
  );
}

function Research() {
  const research = useApi<Flow>(flowRoute(RESEARCH));
  const [isStarting, setStarting] = useState(false);
  return (
    <Loaded query={research}>
      {(flow) => (
        <div className="card row wrap bundled">
          <Telescope />
          <div className="grow">
            <div className="row">
              <h2>Research</h2>
              <Badge>Comes with Locum</Badge>
            </div>
            <p className="muted">{flow.description}</p>
          </div>
          <div className="row">
            <LinkButton to={flowLink(RESEARCH)}>Open</LinkButton>
            <Button icon={Play} onPress={() => setStarting(true)}>
              Run
            </Button>
          </div>
          {isStarting && <StartDialog flow={flow} onClose={() => setStarting(false)} />}
        </div>
      )}
    </Loaded>
  );
}
