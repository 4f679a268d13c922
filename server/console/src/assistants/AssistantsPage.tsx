import { Bot, Plus } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";

import type { Health } from "../admin/types";
import { api, path } from "../api/client";
import { useList } from "../api/queries";
import type { Assistant, List } from "../api/types";
import { Button } from "../ui/Button";
import { Badge, Empty, Loaded } from "../ui/feedback";
import { ago } from "../ui/format";
import { NameDialog } from "../ui/NameDialog";
import { Page } from "../ui/Page";
import { More, Table, type Column } from "../ui/Table";
import { architectureOf, ARCHITECTURES, assistantName } from "./settings";

const COLUMNS: Column<Assistant>[] = [
  { title: "Name", cell: assistantName },
  {
    title: "Architecture",
    cell: (assistant) => (
      <Badge>{ARCHITECTURES.find(({ id }) => id === architectureOf(assistant))?.label}</Badge>
    ),
  },
  { title: "Model", optional: true, cell: (assistant) => assistant.model },
  { title: "Created", optional: true, cell: (assistant) => ago(assistant.created_at) },
];

const link = (assistant: Assistant) => path`/assistants/${assistant.id}`;

async function createAssistant(name: string) {
  const { data: models } = await api.get<List<Health>>("/locum/models/health");
  // Any of OpenAI's names stands for the default model, whatever that turns out to be.
  const model = models.find((found) => found.is_default)?.id ?? "gpt-4o";
  return api.post<Assistant>("/assistants", { name, model });
}

export function AssistantsPage() {
  const assistants = useList<Assistant>("/assistants");
  const [isNaming, setNaming] = useState(false);
  const navigate = useNavigate();
  const create = (
    <Button variant="primary" icon={Plus} onPress={() => setNaming(true)}>
      New assistant
    </Button>
  );
  return (
    <Page title="Assistants" actions={!!assistants.data?.length && create}>
      <Loaded query={assistants}>
        {(rows) =>
          rows.length ? (
            <Table label="Assistants" rows={rows} columns={COLUMNS} link={link} />
          ) : (
            <Empty icon={Bot} title="Build your first assistant" action={create}>
              Give it instructions, drop in a few documents, and ask it a question. It takes no code.
            </Empty>
          )
        }
      </Loaded>
      <More list={assistants} />
      {isNaming && (
        <NameDialog
          title="New assistant"
          action="Create"
          onSubmit={async (name) => navigate(link(await createAssistant(name)))}
          onClose={() => setNaming(false)}
        />
      )}
    </Page>
  );
}
