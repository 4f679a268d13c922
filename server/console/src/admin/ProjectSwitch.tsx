import { useLocation, useNavigate } from "react-router";

import { useApi } from "../api/queries";
import { chosenProject } from "../api/session";
import type { List } from "../api/types";
import { Button } from "../ui/Button";
import { Select } from "../ui/fields";
import type { Caller, Project } from "./types";

export const useCaller = () => useApi<Caller>("/locum/me");

export function ProjectSwitch() {
  const caller = useCaller();
  const projects = useApi<List<Project>>(caller.data?.is_admin ? "/locum/projects" : undefined);
  const section = useLocation().pathname.split("/")[1] ?? "";
  const navigate = useNavigate();

  if (caller.error && chosenProject.get()) {
    return <Button onPress={() => chosenProject.set(null)}>Back to your project</Button>;
  }
  const names = projects.data?.data.filter(({ disabled }) => !disabled).map(({ name }) => name) ?? [];
  if (!caller.data || names.length < 2) return null;

  async function choose(name: string) {
    // The object on screen is not in the other project. A page with unsaved changes may refuse to be left.
    await navigate(`/${section}`);
    if (location.pathname.endsWith(`/${section}`)) chosenProject.set(name);
  }
  return (
    <Select
      className="project-switch"
      label="Project"
      hideLabel
      options={names.map((id) => ({ id, label: id }))}
      value={caller.data.project}
      onChange={(name) => void choose(name)}
    />
  );
}
