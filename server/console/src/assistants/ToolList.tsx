import { Pencil, Plus, SquareFunction, X, type LucideIcon } from "lucide-react";
import { useState } from "react";

import type { FunctionDefinition, ServerTool, Tool } from "../api/types";
import { Button, IconButton } from "../ui/Button";
import { Badge } from "../ui/feedback";
import { Menu, MenuItem } from "../ui/Menu";
import { SERVER_TOOLS } from "./serverTools";
import type { Editing } from "./settings";
import { FunctionDialog, ServerToolDialog } from "./ToolDialogs";

/** `at` is a place in the tool's own list: past its end for a new one. */
type Opened = { at: number } & ({ definition: FunctionDefinition } | { tool: ServerTool });

const NEW_FUNCTION = { name: "", parameters: { type: "object", properties: {}, required: [] } };

export function ToolList({ settings, change }: Editing) {
  const [opened, setOpened] = useState<Opened>();
  const close = () => setOpened(undefined);
  const serverTools = settings.locum?.tools ?? [];
  const putTool = (at: number, ...tool: Tool[]) =>
    change(({ tools }) => ({ tools: tools.toSpliced(at, 1, ...tool) }));
  const putServerTool = (at: number, ...tool: ServerTool[]) =>
    change(({ locum }) => ({ locum: { ...locum, tools: (locum?.tools ?? []).toSpliced(at, 1, ...tool) } }));

  return (
    <div className="stack tight group">
      <div className="row">
        <h2 className="field-label grow">Tools</h2>
        <AddMenu
          onFunction={() => setOpened({ at: settings.tools.length, definition: NEW_FUNCTION })}
          onServerTool={(type) => setOpened({ at: serverTools.length, tool: { type } })}
        />
      </div>
      {settings.tools.map(
        (tool, at) =>
          tool.type === "function" && (
            <ToolRow
              key={at}
              icon={SquareFunction}
              label={tool.function.name}
              onEdit={() => setOpened({ at, definition: tool.function })}
              onRemove={() => putTool(at)}
            />
          ),
      )}
      {serverTools.map((tool, at) => (
        <ToolRow
          key={at}
          {...SERVER_TOOLS[tool.type]}
          tool={tool}
          onEdit={() => setOpened({ at, tool })}
          onRemove={() => putServerTool(at)}
        />
      ))}
      {!serverTools.length && !settings.tools.some(({ type }) => type === "function") && (
        <p className="field-help">Your own functions, the web, HTTP APIs and MCP servers.</p>
      )}
      {opened && "definition" in opened && (
        <FunctionDialog
          initial={opened.definition}
          onSubmit={(given) => putTool(opened.at, { type: "function", function: given })}
          onClose={close}
        />
      )}
      {opened && "tool" in opened && (
        <ServerToolDialog
          initial={opened.tool}
          onSubmit={(given) => putServerTool(opened.at, given)}
          onClose={close}
        />
      )}
    </div>
  );
}

function AddMenu(props: { onFunction: () => void; onServerTool: (type: ServerTool["type"]) => void }) {
  const trigger = (
    <Button compact icon={Plus}>
      Add tool
    </Button>
  );
  return (
    <Menu trigger={trigger}>
      <MenuItem
        icon={SquareFunction}
        label="Function"
        help="Your application runs it"
        onAction={props.onFunction}
      />
      {Object.entries(SERVER_TOOLS).map(([type, { label, help, icon }]) => (
        <MenuItem
          key={type}
          {...{ label, help, icon }}
          onAction={() => props.onServerTool(type as ServerTool["type"])}
        />
      ))}
    </Menu>
  );
}

interface RowProps {
  icon: LucideIcon;
  label: string;
  tool?: ServerTool;
  onEdit: () => void;
  onRemove: () => void;
}

function ToolRow({ icon: Icon, label, tool, onEdit, onRemove }: RowProps) {
  return (
    <div className="row tool-row">
      <Icon className="muted" />
      <span className="grow truncate">
        {label} <span className="muted">{tool?.url ?? tool?.name}</span>
      </span>
      {tool?.require_approval && <Badge>Asks first</Badge>}
      <IconButton compact icon={Pencil} label={`Edit ${label}`} onPress={onEdit} />
      <IconButton compact icon={X} label={`Remove ${label}`} onPress={onRemove} />
    </div>
  );
}
