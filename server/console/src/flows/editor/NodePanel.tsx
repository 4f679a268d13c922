import { ArrowDown, ArrowUp, Plus, Repeat2, Trash2, X } from "lucide-react";
import { useState } from "react";

import { Button, IconButton } from "../../ui/Button";
import { Notice } from "../../ui/feedback";
import { TextField } from "../../ui/fields";
import { Menu, MenuItem } from "../../ui/Menu";
import type { Selection } from "../canvas/Canvas";
import { reached } from "../canvas/loops";
import { nodeName, nodeOf, type FlowDocument, type FlowNode, type Problem } from "../document";
import { KINDS } from "../kinds";
import { Group, Panel } from "../Panel";
import { errorIn, NodeSettings } from "../SettingField";
import { connected, withoutEdge, withSettings, type Edit } from "./edits";
import { renamed } from "./renaming";

interface Props {
  document: FlowDocument;
  node: FlowNode;
  /** This node's. */
  problems: Problem[];
  edit: Edit;
  onSelect: (selection: Selection) => void;
  onDelete: () => void;
}

export function NodePanel(props: Props) {
  const { node, problems, edit, onSelect, onDelete } = props;
  const set = (name: string, value: unknown) =>
    edit((now) => withSettings(now, node.id, { [name]: value }), `${node.id} ${name}`);
  return (
    <Panel
      title={nodeName(node)}
      kind={KINDS[node.type]}
      actions={<IconButton compact icon={Trash2} label="Delete node" onPress={onDelete} />}
      onClose={() => onSelect({})}
    >
      {problems
        .filter(({ field, edge }) => !field || edge !== null)
        .map(({ message }) => (
          <Notice key={message} tone="danger">
            {message}
          </Notice>
        ))}
      <div className="even">
        <IdField {...props} />
        <TextField
          label="Label"
          value={node.label ?? ""}
          onChange={(text) => set("label", text || undefined)}
        />
      </div>
      <NodeSettings node={node} problems={problems} onChange={set} />
      <Connections {...props} />
    </Panel>
  );
}

/** An id changes when the field is left, since on the way it may be another node's. */
function IdField({ document, node, problems, edit, onSelect }: Props) {
  const [typed, setTyped] = useState<string>();
  const id = typed ?? node.id;
  const flaw = id ? id !== node.id && nodeOf(document, id) && "Another node has this id." : "It needs an id.";

  function commit() {
    setTyped(undefined);
    if (flaw || id === node.id) return;
    edit((now) => renamed(now, node.id, id));
    onSelect({ node: id });
  }
  return (
    <TextField
      label="Id"
      mono
      value={id}
      error={flaw || errorIn(problems, "id")}
      onChange={setTyped}
      onBlur={commit}
      onKeyDown={(event) => (event.key === "Enter" ? commit() : event.continuePropagation())}
    />
  );
}

function Connections({ document, node: { id }, edit }: Props) {
  const { nodes, edges = [] } = document;
  const earlier = reached(edges, id, true);
  const open = nodes.filter((other) => !edges.some(({ from, to }) => from === id && to === other.id));
  const connect = (
    <Menu
      trigger={
        <Button compact icon={Plus} isDisabled={!open.length}>
          Connect to
        </Button>
      }
    >
      {open.map((other) => (
        <MenuItem
          key={other.id}
          icon={earlier.has(other.id) ? Repeat2 : ArrowDown}
          label={nodeName(other)}
          help={earlier.has(other.id) ? "Makes a loop" : undefined}
          onAction={() => edit((now) => connected(now, id, other.id))}
        />
      ))}
    </Menu>
  );
  return (
    <Group title="Connections" action={connect}>
      {edges.map(({ from, to, loop }, at) => {
        const other = nodeOf(document, from === id ? to : from);
        if ((from !== id && to !== id) || !other) return null;
        const [outwards, inwards] = loop ? ["Loops back to", "Repeated after"] : ["Leads to", "Waits for"];
        const text = `${from === id ? outwards : inwards} ${nodeName(other)}`;
        const remove = () => edit((now) => withoutEdge(now, at));
        return (
          <div key={at} className="row listed">
            {loop ? <Repeat2 /> : from === id ? <ArrowDown /> : <ArrowUp />}
            <span className="grow truncate">{text}</span>
            <IconButton compact icon={X} label={`Remove: ${text}`} onPress={remove} />
          </div>
        );
      })}
    </Group>
  );
}
