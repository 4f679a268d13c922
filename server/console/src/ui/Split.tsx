import { useState, type ReactNode } from "react";

import { Segments } from "./fields";

interface Pane {
  label: string;
  content: ReactNode;
}

interface Props {
  panes: [Pane, Pane];
  /** As for grid-template-columns. */
  columns: string;
  /** Whenever this changes, the second pane comes forward. */
  reveal?: unknown;
}

/** Two panes side by side. A narrow window shows one at a time. */
export function Split({ panes, columns, reveal }: Props) {
  const [choice, setChoice] = useState({ label: panes[0].label, reveal });
  const shown = choice.reveal === reveal ? choice.label : panes[1].label;
  return (
    <div className="split" style={{ gridTemplateColumns: columns }}>
      <Segments
        label="View"
        options={panes.map(({ label }) => ({ id: label, label }))}
        value={shown}
        onChange={(label) => setChoice({ label, reveal })}
      />
      {panes.map(({ label, content }) => (
        <section
          key={label}
          className="pane"
          aria-label={label}
          data-shown={label === shown}
          onFocus={() => label !== shown && setChoice({ label, reveal })}
        >
          {content}
        </section>
      ))}
    </div>
  );
}
