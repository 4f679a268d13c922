import { useState } from "react";

import type { AssistantSettings, Message } from "../api/types";
import { Code } from "../ui/Code";
import { Dialog } from "../ui/Dialog";
import { Segments } from "../ui/fields";
import { javascript, programOf, python } from "./sdkCode";

const LANGUAGES = [
  { id: "python", label: "Python" },
  { id: "javascript", label: "JavaScript" },
];

export function CodeDialog({
  settings,
  messages,
  onClose,
}: {
  settings: AssistantSettings;
  messages: Message[];
  onClose: () => void;
}) {
  const [language, setLanguage] = useState("python");
  const write = language === "python" ? python : javascript;
  return (
    <Dialog title="Code" wide onClose={onClose}>
      <p className="muted">
        This makes the assistant and the conversation on screen with the <code>openai</code> package. It reads
        your key from <code>LOCUM_API_KEY</code>.
      </p>
      <Segments label="Language" options={LANGUAGES} value={language} onChange={setLanguage} />
      <Code>{write(programOf(settings, messages))}</Code>
    </Dialog>
  );
}
