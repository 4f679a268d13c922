import { Lock, Plus } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";

import { api, path } from "../api/client";
import { refresh, useApi } from "../api/queries";
import type { List } from "../api/types";
import { Button } from "../ui/Button";
import { Badge, Empty, Loaded } from "../ui/feedback";
import { bytes, number } from "../ui/format";
import { NameDialog } from "../ui/NameDialog";
import { Page } from "../ui/Page";
import { Table, type Column } from "../ui/Table";
import { useCaller } from "./ProjectSwitch";
import type { Project } from "./types";

const COLUMNS: Column<Project>[] = [
  { title: "Name", cell: (project) => project.name },
  {
    title: "Status",
    cell: ({ disabled }) =>
      disabled ? <Badge tone="warning">Disabled</Badge> : <Badge tone="success">Active</Badge>,
  },
  {
    title: "Models",
    optional: true,
    number: true,
    cell: ({ models }) => (models ? number(models.length) : "All"),
  },
  { title: "Files", number: true, cell: (project) => bytes(project.stored_bytes) },
];

const link = ({ name }: Project) => path`/projects/${name}`;

export function ProjectsPage() {
  const caller = useCaller();
  const isAdmin = caller.data?.is_admin;
  const projects = useApi<List<Project>>(isAdmin ? "/locum/projects" : undefined);
  const [isNaming, setNaming] = useState(false);
  const navigate = useNavigate();

  async function create(name: string) {
    await navigate(link(await api.post<Project>("/locum/projects", { name })));
    void refresh("/locum/projects");
  }
  const action = (
    <Button variant="primary" icon={Plus} onPress={() => setNaming(true)}>
      New project
    </Button>
  );
  return (
    <Page title="Projects" actions={isAdmin && action}>
      <Loaded query={caller}>
        {({ project }) =>
          isAdmin ? (
            <>
              <p className="muted">
                A project keeps one team's assistants, threads and files apart. Open one for its keys and
                limits.
              </p>
              <Loaded query={projects}>
                {({ data }) => (
                  <Table
                    label="Projects"
                    rows={data.map((row) => ({ ...row, id: row.name }))}
                    columns={COLUMNS}
                    link={link}
                  />
                )}
              </Loaded>
            </>
          ) : (
            <Empty icon={Lock} title={`You are in the project ${project}`}>
              To manage projects and keys, sign in with an admin key.
            </Empty>
          )
        }
      </Loaded>
      {isNaming && (
        <NameDialog title="New project" action="Create" onSubmit={create} onClose={() => setNaming(false)} />
      )}
    </Page>
  );
}
