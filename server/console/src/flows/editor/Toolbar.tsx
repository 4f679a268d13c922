import { CircleAlert, Network, Plus, Redo2, Undo2 } from "lucide-react";
import type { ReactNode } from "react";

import { Button, IconButton } from "../../ui/Button";
import { count } from "../../ui/format";
import { Menu, MenuItem } from "../../ui/Menu";
import { worstCase, type NodeType, type Problem } from "../document";
import { KINDS } from "../kinds";

interface Props {
  undo: (() => void) | undefined;
  redo: (() => void) | undefined;
  onAdd: (type: NodeType) => void;
  onTidy: () => void;
  children: ReactNode;
}

export function Toolbar({ undo, redo, onAdd, onTidy, children }: Props) {
  const add = (
    <Button compact icon={Plus}>
      Add node
    </Button>
  );
  return (
    <div className="toolbar row canvas-bar">
      <Menu trigger={add}>
        {Object.entries(KINDS).map(([type, { label, help, icon }]) => (
          <MenuItem key={type} {...{ label, help, icon }} onAction={() => onAdd(type as NodeType)} />
        ))}
      </Menu>
      <IconButton compact icon={Undo2} label="Undo" isDisabled={!undo} onPress={undo} />
      <IconButton compact icon={Redo2} label="Redo" isDisabled={!redo} onPress={redo} />
      <IconButton compact icon={Network} label="Lay out automatically" onPress={onTidy} />
      {children}
    </div>
  );
}

interface VerdictProps {
  calls: number | null | undefined;
  problems: Problem[];
  onShow: () => void;
}

export function Verdict({ calls, problems, onShow }: VerdictProps) {
  return (
    <div className="row grow verdict" role="status">
      {calls != null && <span className="muted small truncate">{worstCase(calls)}</span>}
      {problems.length > 0 && (
        <Button compact className="problems" icon={CircleAlert} onPress={onShow}>
          {count(problems.length, "problem")}
        </Button>
      )}
    </div>
  );
}
