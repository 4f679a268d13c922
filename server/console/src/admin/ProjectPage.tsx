import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useParams } from "react-router";

import { api, path } from "../api/client";
import { refresh, SHOWN_IN_PLACE, useApi } from "../api/queries";
import { Button } from "../ui/Button";
import { ErrorNotice, Loaded } from "../ui/feedback";
import { Form, NumberField, Switch, TextField } from "../ui/fields";
import { bytes, commaList } from "../ui/format";
import { Page } from "../ui/Page";
import { toast } from "../ui/toast";
import { Keys } from "./Keys";
import type { Project } from "./types";
import "./admin.css";

type Limit = "requests_per_minute" | "concurrent_runs" | "storage_bytes" | "retention_days";

export function ProjectPage() {
  const { name = "" } = useParams();
  const project = useApi<Project>(path`/locum/projects/${name}`);
  return (
    <Page title={name} parent={{ to: "/projects", label: "Projects" }}>
      <Loaded query={project}>
        {(found) => (
          <>
            <Keys project={name} />
            <Limits key={name} project={found} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Limits({ project }: { project: Project }) {
  const [edits, setEdits] = useState<Partial<Project>>({});
  const [models, setModels] = useState(project.models?.join(", ") ?? "");
  const shown = { ...project, ...edits };
  const save = useMutation({
    async mutationFn() {
      await api.post(path`/locum/projects/${project.name}`, edits);
      await refresh("/locum/projects");
      setEdits({});
      toast("Saved.");
    },
    meta: SHOWN_IN_PLACE,
  });
  const limit = (name: Limit, unit = 1) => ({
    placeholder: "No limit",
    minValue: 0,
    value: (shown[name] ?? NaN) / unit,
    onChange: (value: number) =>
      setEdits({ ...edits, [name]: Number.isNaN(value) ? null : Math.round(value * unit) }),
  });

  function typeModels(text: string) {
    setModels(text);
    setEdits({ ...edits, models: text.trim() ? commaList(text) : null });
  }

  return (
    <Form className="limits" onSubmit={save.mutate}>
      <h2>Limits</h2>
      <TextField
        label="Models"
        help="The names that it may use, with commas between them."
        placeholder="All"
        value={models}
        onChange={typeModels}
      />
      <div className="tiles">
        <NumberField label="Requests a minute" help="In each process." {...limit("requests_per_minute")} />
        <NumberField label="Runs at once" help="In each process." {...limit("concurrent_runs")} />
        <NumberField
          label="Storage in GB"
          help={`${bytes(project.stored_bytes)} in use.`}
          {...limit("storage_bytes", 1e9)}
        />
        <NumberField
          label="Days to keep conversations"
          help="Older ones are deleted."
          {...limit("retention_days")}
        />
      </div>
      <Switch
        label="Disabled"
        help="Refuses the project's keys, and keeps its data."
        isSelected={shown.disabled}
        onChange={(disabled) => setEdits({ ...edits, disabled })}
      />
      <ErrorNotice error={save.error} />
      <div>
        <Button type="submit" variant="primary" isPending={save.isPending}>
          Save limits
        </Button>
      </div>
    </Form>
  );
}
