import { useMutation } from "@tanstack/react-query";
import { ArrowUp, ChevronRight, Pencil, RotateCcw, SlidersHorizontal } from "lucide-react";
import { useState } from "react";

import type { TraceEntry } from "../../api/types";
import { Button } from "../../ui/Button";
import { Data } from "../../ui/Code";
import { Badge, Notice, Status } from "../../ui/feedback";
import { Select } from "../../ui/fields";
import { count, duration, words } from "../../ui/format";
import { OutsideLink } from "../../ui/Markdown";
import { nodeName, nodeOf, type FlowNode } from "../document";
import { Group } from "../Panel";
import { OutputDialog, SettingsDialog } from "./dialogs";
import { siteOf } from "./research";
import { nodeAt, passName, sourcesIn, stands, type FlowRun, type Source } from "./state";
import type { Steering } from "./useFlowRun";

const FIRST_PARTS = 20;
const EXCERPT = 600;

interface Shared {
  flow: FlowRun;
  steering: Steering;
}

interface Props extends Shared {
  /** Those of what is selected. */
  executions: TraceEntry[];
  first: TraceEntry | undefined;
  trace: TraceEntry[];
  node?: FlowNode;
}

/** One of several executions, and the way down to its items and its sub-flow's nodes. */
export function Executions({ executions, first, trace, node, ...shared }: Props) {
  const [chosen, choose] = useState<string>();
  const entry = trace.find((each) => each.id === chosen && stands(each)) ?? first;
  function nameOf(each: TraceEntry) {
    const own = nodeAt(shared.flow, each.id);
    return [!node || own !== node ? (own ? nodeName(own) : "Loop") : "", passName(each)]
      .filter(Boolean)
      .join(" · ");
  }
  if (!entry)
    return (
      node && (
        <>
          <p className="muted">This node has not run.</p>
          <Actions {...shared} node={node} />
        </>
      )
    );

  const isListed = executions.includes(entry);
  const options = executions.map((each) => ({ id: each.id, label: nameOf(each) }));
  return (
    <>
      {isListed && executions.length > 1 && (
        <Select label="Execution" hideLabel options={options} value={entry.id} onChange={choose} />
      )}
      {(!isListed || executions.length === 1) && nameOf(entry) && (
        <div className="row">
          <h3 className="grow truncate">{nameOf(entry)}</h3>
          {!isListed && (
            <Button compact icon={ArrowUp} onPress={() => choose(entry.parent_id ?? undefined)}>
              Up
            </Button>
          )}
        </div>
      )}
      <Summary entry={entry} />
      <Actions
        {...shared}
        entry={entry}
        node={nodeOf(shared.flow.document, entry.id.replace(/[@#][^/]*$/, ""))}
      />
      {entry.error && <Notice tone="danger">{entry.error}</Notice>}
      <Parts
        key={entry.id}
        parts={trace.filter((each) => each.parent_id === entry.id && stands(each))}
        nameOf={nameOf}
        onChoose={choose}
      />
      {entry.output != null && (
        <Group title="Output">
          {entry.type === "search" && sourcesIn(entry.output).length ? (
            sourcesIn(entry.output).map((source, at) => <SourceView key={at} source={source} />)
          ) : (
            <Data value={entry.output} />
          )}
        </Group>
      )}
      {Object.entries((entry.input ?? {}) as Record<string, unknown>).map(([name, value]) => (
        <Group key={name} title={words(name)}>
          <Data value={value} />
        </Group>
      ))}
    </>
  );
}

function Summary({ entry: { status, origin, started_at, ended_at, usage } }: { entry: TraceEntry }) {
  const facts = [
    !origin && ended_at && duration(ended_at - started_at),
    usage && count(usage.total_tokens, "token"),
  ];
  return (
    <div className="row wrap">
      <Status status={status} />
      {origin && <Badge tone="accent">{words(origin)}</Badge>}
      <span className="muted small">{facts.filter(Boolean).join(" · ")}</span>
    </div>
  );
}

/** Only a node of the outermost flow has settings that a run can change. */
function Actions({ entry, node, ...shared }: Shared & { entry?: TraceEntry; node?: FlowNode }) {
  const { flow, steering } = shared;
  const [opened, open] = useState<"output" | "settings">();
  const rerun = useMutation({ mutationFn: (change: object) => steering.rerun(change) });
  if (flow.status === "running") return <p className="field-help">Pause the run to change this.</p>;
  if (flow.status === "answering") return null;

  const dialog = { ...shared, onClose: () => open(undefined) };
  const isWritten = entry?.type === "prompt" && !nodeAt(flow, entry.id)?.schema;
  return (
    <div className="row wrap">
      {flow.status === "ended" && (
        <Button
          compact
          icon={RotateCcw}
          isPending={rerun.isPending}
          onPress={() => rerun.mutate(entry ? { entry: entry.id } : { node: node?.id })}
        >
          Rerun from here
        </Button>
      )}
      {entry && (
        <Button compact icon={Pencil} onPress={() => open("output")}>
          Edit output
        </Button>
      )}
      {node && (
        <Button compact icon={SlidersHorizontal} onPress={() => open("settings")}>
          Settings
        </Button>
      )}
      {opened === "output" && entry && (
        <OutputDialog {...dialog} entry={entry} isText={isWritten || typeof entry.output === "string"} />
      )}
      {opened === "settings" && node && <SettingsDialog {...dialog} node={node} entry={entry} />}
    </div>
  );
}

interface PartsProps {
  parts: TraceEntry[];
  nameOf: (entry: TraceEntry) => string;
  onChoose: (id: string) => void;
}

function Parts({ parts, nameOf, onChoose }: PartsProps) {
  const [most, setMost] = useState(FIRST_PARTS);
  if (!parts.length) return null;
  return (
    <Group title="Inside it">
      {parts.slice(0, most).map((part) => (
        <button key={part.id} className="row listed" onClick={() => onChoose(part.id)}>
          <span className="grow truncate">{nameOf(part)}</span>
          <Status status={part.status} />
          <ChevronRight />
        </button>
      ))}
      {parts.length > most && (
        <Button variant="quiet" compact onPress={() => setMost(most * 5)}>
          Show more of {parts.length}
        </Button>
      )}
    </Group>
  );
}

export function SourceView({ source: { title, text, url } }: { source: Source }) {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && (text?.length ?? 0) > EXCERPT;
  return (
    <div className="excerpt stack tight">
      {(title ?? url) && (
        <strong className="verbatim">
          <OutsideLink href={url ?? undefined}>{title ?? url}</OutsideLink>
        </strong>
      )}
      {url && <span className="muted small truncate">{siteOf(url)}</span>}
      {text && (
        <p className="verbatim" dir="auto">
          {isCut ? `${text.slice(0, EXCERPT)}…` : text}
        </p>
      )}
      {isCut && (
        <Button variant="quiet" compact onPress={() => setWhole(true)}>
          Show all
        </Button>
      )}
    </div>
  );
}
