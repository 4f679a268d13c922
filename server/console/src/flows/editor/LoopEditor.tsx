import { Trash2 } from "lucide-react";
import * as Aria from "react-aria-components";

import { Button } from "../../ui/Button";
import { Notice } from "../../ui/feedback";
import { NumberField, TextField } from "../../ui/fields";
import { LoopTag } from "../canvas/Loops";
import type { FlowEdge, Problem } from "../document";
import { errorIn } from "../SettingField";
import { withEdge, withoutEdge, type Edit } from "./edits";

interface Props {
  at: number;
  edge: FlowEdge;
  /** This edge's. */
  problems: Problem[];
  edit: Edit;
}

/** A loop's tag, which opens its limit and its condition. */
export function LoopEditor({ at, edge, problems, edit }: Props) {
  const { loop } = edge;
  if (!loop) return null;
  const set = (name: keyof typeof loop, value: unknown) =>
    edit((now) => withEdge(now, at, { ...edge, loop: { ...loop, [name]: value } }), `${at} ${name}`);
  const setLimit = (passes: number) =>
    Number.isInteger(passes) && passes > 0 && set("max_iterations", passes);
  const others = problems.filter(({ field }) => field !== "max_iterations" && field !== "while");
  return (
    <Aria.DialogTrigger>
      <LoopTag edge={edge} isFaulty={problems.length > 0} />
      <Aria.Popover className="popover" placement="top" offset={6}>
        <Aria.Dialog className="loop-editor stack" aria-label="Loop">
          {others.map(({ message }) => (
            <Notice key={message} tone="danger">
              {message}
            </Notice>
          ))}
          <NumberField
            label="Most passes"
            autoFocus
            minValue={1}
            step={1}
            value={loop.max_iterations}
            error={errorIn(problems, "max_iterations")}
            onChange={setLimit}
            // A click outside closes the popover before the field would report what was typed.
            onInput={(event) => setLimit(Number(event.currentTarget.value))}
          />
          <TextField
            label="Repeat while"
            mono
            rows={1}
            placeholder="Always"
            help={`Checked after each pass, such as: not ${edge.from}.done`}
            value={loop.while ?? ""}
            error={errorIn(problems, "while")}
            onChange={(text) => set("while", text || undefined)}
          />
          <Button compact icon={Trash2} onPress={() => edit((now) => withoutEdge(now, at))}>
            Remove loop
          </Button>
        </Aria.Dialog>
      </Aria.Popover>
    </Aria.DialogTrigger>
  );
}
