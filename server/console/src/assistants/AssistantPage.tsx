import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";

import { api, path } from "../api/client";
import { remember, useApi } from "../api/queries";
import type { Assistant, AssistantSettings } from "../api/types";
import { Button } from "../ui/Button";
import { Id } from "../ui/Code";
import { DeleteButton } from "../ui/Dialog";
import { Badge, Loaded } from "../ui/feedback";
import { LeaveGuard, UNGUARDED } from "../ui/LeaveGuard";
import { Page } from "../ui/Page";
import { Split } from "../ui/Split";
import { Playground } from "./Playground";
import { assistantName, settingsOf, type Editing } from "./settings";
import { SettingsForm } from "./SettingsForm";
import "./assistants.css";

const PARENT = { to: "/assistants", label: "Assistants" };

export function AssistantPage() {
  const { id = "" } = useParams();
  const assistant = useApi<Assistant>(path`/assistants/${id}`);
  if (assistant.data) return <Editor key={id} assistant={assistant.data} />;
  return (
    <Page title="Assistant" parent={PARENT}>
      <Loaded query={assistant}>{() => null}</Loaded>
    </Page>
  );
}

type Edits = Partial<AssistantSettings>;

function differing(edits: Edits, from: Edits): Edits {
  const isSame = ([name, value]: [string, unknown]) =>
    JSON.stringify(value) === JSON.stringify(from[name as keyof Edits]);
  return Object.fromEntries(Object.entries(edits).filter((edit) => !isSame(edit)));
}

function Editor({ assistant }: { assistant: Assistant }) {
  const route = path`/assistants/${assistant.id}`;
  // Only what was edited is saved, so other clients' changes to other fields stay.
  const [edits, setEdits] = useState<Edits>({});
  const saved = settingsOf(assistant);
  const editing: Editing = {
    settings: { ...saved, ...edits },
    change: (changes) => setEdits((now) => ({ ...now, ...changes({ ...saved, ...now }) })),
  };
  const unsaved = differing(edits, saved);
  const isChanged = Object.keys(unsaved).length > 0;
  const save = useMutation({
    async mutationFn() {
      remember(route, await api.post(route, unsaved));
      setEdits((now) => differing(now, edits));
    },
  });
  const navigate = useNavigate();

  const actions = (
    <>
      <Id id={assistant.id} />
      <DeleteButton
        label="Delete assistant"
        onDelete={() => api.delete(route).then(() => navigate("/assistants", UNGUARDED))}
      >
        Applications that use it will stop working. Its threads and files stay.
      </DeleteButton>
      <Button
        variant="primary"
        isDisabled={!isChanged}
        isPending={save.isPending}
        onPress={() => save.mutate()}
      >
        Save
      </Button>
    </>
  );
  return (
    <Page
      title={assistantName(editing.settings)}
      parent={PARENT}
      badge={isChanged && <Badge tone="warning">Unsaved</Badge>}
      actions={actions}
      fill
    >
      <Split
        columns="400px minmax(0, 1fr)"
        panes={[
          { label: "Settings", content: <SettingsForm {...editing} /> },
          {
            label: "Playground",
            content: <Playground assistantId={assistant.id} settings={editing.settings} />,
          },
        ]}
      />
      {isChanged && <LeaveGuard />}
    </Page>
  );
}
