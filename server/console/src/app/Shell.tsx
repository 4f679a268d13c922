import {
  Activity,
  Bot,
  ChartColumn,
  KeyRound,
  Library,
  LogOut,
  MessagesSquare,
  Monitor,
  Moon,
  Sun,
  Workflow,
} from "lucide-react";
import { NavLink, Outlet } from "react-router";

import { ProjectSwitch } from "../admin/ProjectSwitch";
import { apiKey, chosenProject, signOut } from "../api/session";
import { IconButton } from "../ui/Button";
import { Menu, MenuItem } from "../ui/Menu";
import logo from "./logo.svg";
import { SignIn } from "./SignIn";
import { theme } from "./theme";

const SECTIONS = [
  { to: "/assistants", label: "Assistants", Icon: Bot },
  { to: "/threads", label: "Threads", Icon: MessagesSquare },
  { to: "/stores", label: "Vector stores", Icon: Library },
  { to: "/flows", label: "Flows", Icon: Workflow },
  { to: "/usage", label: "Usage", Icon: ChartColumn },
  { to: "/models", label: "Models", Icon: Activity },
  { to: "/projects", label: "Projects", Icon: KeyRound },
];

export function Shell() {
  const key = apiKey.useValue();
  const project = chosenProject.useValue();
  if (!key) return <SignIn />;
  return (
    <div className="shell" key={`${key} ${project ?? ""}`}>
      <header className="sidebar">
        <button className="skip" onClick={() => document.querySelector("main")?.focus()}>
          Skip to the page
        </button>
        <div className="brand">
          <img src={logo} alt="" width={24} height={24} />
          Locum
        </div>
        <ProjectSwitch />
        <nav aria-label="Sections">
          {SECTIONS.map(({ to, label, Icon }) => (
            <NavLink key={to} to={to} aria-label={label}>
              <Icon />
              <span>{label}</span>
            </NavLink>
          ))}
        </nav>
        <div className="sidebar-end">
          <ThemeMenu />
          <IconButton icon={LogOut} label="Sign out" onPress={signOut} />
        </div>
      </header>
      <main tabIndex={-1}>
        <Outlet />
      </main>
    </div>
  );
}

function ThemeMenu() {
  const chosen = theme.useValue();
  const icon = chosen === "light" ? Sun : chosen === "dark" ? Moon : Monitor;
  return (
    <Menu trigger={<IconButton icon={icon} label="Theme" />}>
      <MenuItem icon={Monitor} label="System" onAction={() => theme.set(null)} />
      <MenuItem icon={Sun} label="Light" onAction={() => theme.set("light")} />
      <MenuItem icon={Moon} label="Dark" onAction={() => theme.set("dark")} />
    </Menu>
  );
}
