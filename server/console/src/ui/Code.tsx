import { clsx } from "clsx";
import { Copy } from "lucide-react";
import { useState } from "react";

import { Button, IconButton } from "./Button";
import { count } from "./format";
import { toast } from "./toast";

const FIRST_CHARACTERS = 20_000;

async function copy(text: string) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  } catch {
    toast("The browser allows no copying on this address. Select the text and copy it.", "warning");
  }
}

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  return <IconButton compact icon={Copy} label={label} onPress={() => void copy(text)} />;
}

export function Id({ id }: { id: string }) {
  return (
    <span className="row id">
      <code className="muted truncate">{id}</code>
      <CopyButton text={id} label="Copy id" />
    </span>
  );
}

export function Code({ children: text, wrap }: { children: string; wrap?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? text : text.slice(0, FIRST_CHARACTERS);
  return (
    <div className="code">
      <pre tabIndex={0} className={clsx(wrap && "verbatim")}>
        {shown}
      </pre>
      <CopyButton text={text} />
      {shown.length < text.length && (
        <Button variant="quiet" compact onPress={() => setWhole(true)}>
          Show all {count(text.length, "character")}
        </Button>
      )}
    </div>
  );
}

/** A text as it is, and any other value as JSON. */
export function Data({ value }: { value: unknown }) {
  return <Code wrap>{typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2)}</Code>;
}
