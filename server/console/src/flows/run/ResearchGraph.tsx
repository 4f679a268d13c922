import { clsx } from "clsx";
import {
  CircleAlert,
  FileText,
  Globe,
  Lightbulb,
  LoaderCircle,
  Search,
  Signpost,
  Telescope,
} from "lucide-react";
import { useLayoutEffect, useMemo, useRef, useState } from "react";

import { Empty } from "../../ui/feedback";
import type { Card, Round } from "./research";
import { COLUMNS, laidOut, type Placed } from "./researchLayout";

export const CARD_KINDS = {
  query: { label: "Query", icon: Search, tone: "info" },
  source: { label: "Source", icon: FileText, tone: "neutral" },
  finding: { label: "Finding", icon: Lightbulb, tone: "success" },
  decision: { label: "Decision", icon: Signpost, tone: "accent" },
} as const;

const HEADS = [
  ["query", "Queries"],
  ["source", "Sources"],
  ["finding", "Findings"],
] as const;
const LONGEST = 240;
const NEAR_THE_END = 80;
/** Only the bands of this height that are in or near the window are drawn. */
const BAND = 600;

interface Props {
  rounds: Round[];
  isLive: boolean;
  selected: string | undefined;
  onSelect: (id: string) => void;
}

export function ResearchGraph({ rounds, isLive, selected, onSelect }: Props) {
  const { cards, links, height } = useMemo(() => laidOut(rounds), [rounds]);
  const frame = useRef<HTMLDivElement>(null);
  const lastHeight = useRef(0);
  const [band, setBand] = useState(0);
  const isNear = (top: number, bottom = top) =>
    bottom > (band - 2) * BAND && top < (band + 2) * BAND + innerHeight;

  // It follows the research as it grows, unless the reader has scrolled back.
  useLayoutEffect(() => {
    const box = frame.current;
    if (!box) return;
    const wasAtEnd = box.scrollTop + box.clientHeight > lastHeight.current - NEAR_THE_END;
    if (isLive && wasAtEnd) box.scrollTop = box.scrollHeight;
    lastHeight.current = box.scrollHeight;
  }, [height, isLive]);

  if (!cards.length)
    return (
      <Empty icon={Telescope} title={isLive ? "Nothing searched yet" : "Nothing was searched"}>
        Queries, sources, findings and decisions appear here as the run makes them.
      </Empty>
    );
  return (
    <div
      ref={frame}
      className="research"
      role="group"
      aria-label="Research"
      onScroll={(event) => setBand(Math.round(event.currentTarget.scrollTop / BAND))}
    >
      <div className="research-heads">
        {HEADS.map(([kind, title]) => (
          <span key={kind} style={{ left: `${COLUMNS[kind].left}%` }}>
            {title}
            <span className="muted">{cards.filter(({ card }) => card.kind === kind).length}</span>
          </span>
        ))}
      </div>
      <div className="research-sheet" style={{ height }}>
        <svg viewBox={`0 0 100 ${height}`} preserveAspectRatio="none" aria-hidden>
          {links
            .filter(({ top, bottom }) => isNear(top, bottom))
            .map(({ from, to, path, isFaint }) => (
              <path
                key={from + to}
                d={path}
                className={clsx({ faint: isFaint, lit: selected === from || selected === to })}
              />
            ))}
        </svg>
        {cards
          .filter(({ top }) => isNear(top))
          .map((placed) => (
            <CardView
              key={placed.card.id}
              {...placed}
              isLive={isLive}
              isSelected={placed.card.id === selected}
              onSelect={onSelect}
            />
          ))}
      </div>
    </div>
  );
}

type CardProps = Placed & Pick<Props, "isLive" | "onSelect"> & { isSelected: boolean };

function CardView({ card, left, width, top, height, isLive, isSelected, onSelect }: CardProps) {
  const kind = CARD_KINDS[card.kind];
  const has = (status: string) => card.entries.some((entry) => entry.status === status);
  const [isBusy, hasFailed] = [isLive && has("running"), has("failed")];
  const own = card.kind === "source" && card.source?.url ? Globe : kind.icon;
  const Icon = isBusy ? LoaderCircle : hasFailed ? CircleAlert : own;
  const note = noteOf(card, hasFailed);
  return (
    <button
      className={clsx("research-card", card.kind, {
        selected: isSelected,
        aside: card.aside,
        busy: isBusy,
      })}
      data-tone={isBusy ? "info" : hasFailed ? "danger" : kind.tone}
      style={{ left: `${left}%`, width: `${width}%`, top, height }}
      onClick={() => onSelect(card.id)}
    >
      <Icon className={clsx({ spin: isBusy })} />
      <span className="visually-hidden">{kind.label}:</span>
      <span className="grow">
        {card.text && <span className="research-text">{card.text.slice(0, LONGEST)}</span>}
        {note && <span className="research-note truncate">{note}</span>}
      </span>
    </button>
  );
}

function noteOf({ kind, note, aside, entries }: Card, hasFailed: boolean) {
  const isEdited = kind !== "source" && entries.some(({ origin }) => origin === "edited");
  return [note, aside, hasFailed && "failed", isEdited && "edited"].filter(Boolean).join(" · ");
}
