import { useMutation } from "@tanstack/react-query";
import { CopyPlus, Play, WandSparkles } from "lucide-react";
import { useState } from "react";
import { useLocation, useNavigate, useParams, useSearchParams } from "react-router";

import { api } from "../../api/client";
import { useApi } from "../../api/queries";
import { Button, IconButton } from "../../ui/Button";
import { Id } from "../../ui/Code";
import { DeleteButton } from "../../ui/Dialog";
import { Badge, Loaded } from "../../ui/feedback";
import { LeaveGuard, UNGUARDED } from "../../ui/LeaveGuard";
import { Page } from "../../ui/Page";
import {
  documentOf,
  flowName,
  flowRoute,
  FLOWS,
  RESEARCH,
  withNulls,
  type Flow,
  type FlowDocument,
} from "../document";
import { DraftDialog } from "../DraftDialog";
import { flowLink } from "../links";
import { StartDialog } from "../run/StartDialog";
import { Editor } from "./Editor";
import { useEditing } from "./useEditing";

const PARENT = { to: "/flows", label: "Flows" };
const BLANK: FlowDocument = { nodes: [] };

/** A draft to begin with may come as the location's state. */
export function NewFlowPage() {
  return <FlowPage first={(useLocation().state as FlowDocument | null) ?? BLANK} />;
}

export function SavedFlowPage() {
  const { id = "" } = useParams();
  // The editor starts from what it is first given, so that must not come from a cache.
  const flow = useApi<Flow>(flowRoute(id), {}, { gcTime: 0, staleTime: "static" });
  if (flow.data) return <FlowPage key={id} first={flow.data} stored={flow.data} />;
  return (
    <Page title="Flow" parent={PARENT}>
      <Loaded query={flow}>{() => null}</Loaded>
    </Page>
  );
}

function FlowPage({ first, stored }: { first: FlowDocument; stored?: Flow }) {
  const editing = useEditing(documentOf(first));
  const { document } = editing;
  const [saved, setSaved] = useState({ flow: stored, document: stored ? document : BLANK });
  const [search, setSearch] = useSearchParams();
  const [isDrafting, setDrafting] = useState(false);
  const navigate = useNavigate();
  const { flow } = saved;
  const own = flow?.id === RESEARCH ? undefined : flow;
  const isChanged = JSON.stringify(document) !== JSON.stringify(saved.document);
  const isEmpty = !document.nodes.length;

  const save = useMutation({
    async mutationFn({ asCopy, thenRun }: { asCopy?: boolean; thenRun?: boolean }) {
      if (own && !asCopy) {
        const body = { ...withNulls(documentOf(document)), if_version: own.version };
        setSaved({ flow: await api.post<Flow>(flowRoute(own.id), body), document });
        if (thenRun) setSearch("run", { replace: true });
        return;
      }
      const name = flow && flow.name === document.name ? `${flowName(flow)} copy` : document.name;
      const made = await api.post<Flow>(FLOWS, { ...document, name });
      await navigate(flowLink(made.id) + (thenRun ? "?run" : ""), UNGUARDED);
    },
  });
  const run = () => (isChanged ? save.mutate({ thenRun: true }) : setSearch("run", { replace: true }));

  async function remove(id: string) {
    await api.delete(flowRoute(id));
    await navigate(PARENT.to, UNGUARDED);
  }

  const actions = (
    <>
      {flow && <Id id={flow.id} />}
      {own && (
        <>
          <IconButton icon={CopyPlus} label="Save a copy" onPress={() => save.mutate({ asCopy: true })} />
          <DeleteButton label="Delete flow" onDelete={() => remove(own.id)}>
            Assistants and flows that use it will no longer run. Its past runs stay.
          </DeleteButton>
        </>
      )}
      <IconButton
        icon={WandSparkles}
        label={isEmpty ? "Draft from a description" : "Change from a description"}
        onPress={() => setDrafting(true)}
      />
      <Button
        isDisabled={isEmpty || (own && !isChanged)}
        isPending={save.isPending}
        onPress={() => save.mutate({})}
      >
        {flow && !own ? "Save a copy" : "Save"}
      </Button>
      <Button variant="primary" icon={Play} isDisabled={isEmpty || save.isPending} onPress={run}>
        {isChanged ? "Save and run" : "Run"}
      </Button>
    </>
  );
  const badge = isChanged ? (
    <Badge tone="warning">Unsaved</Badge>
  ) : (
    own && <Badge>Version {own.version}</Badge>
  );
  return (
    <Page fill title={flowName(document)} parent={PARENT} badge={badge} actions={actions}>
      <Editor id={flow?.id} editing={editing} />
      {isChanged && <LeaveGuard />}
      {flow && search.has("run") && (
        <StartDialog flow={flow} onClose={() => setSearch({}, { replace: true })} />
      )}
      {isDrafting && (
        <DraftDialog
          old={isEmpty ? undefined : document}
          onKeep={(draft) => editing.edit(() => documentOf(draft))}
          onClose={() => setDrafting(false)}
        />
      )}
    </Page>
  );
}
