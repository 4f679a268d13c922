import { useState } from "react";

import { FormDialog } from "./Dialog";
import { TextField } from "./fields";

interface Props {
  title: string;
  action: string;
  initial?: string;
  onSubmit: (name: string) => unknown;
  onClose: () => void;
}

export function NameDialog({ initial = "", onSubmit, ...props }: Props) {
  const [name, setName] = useState(initial);
  return (
    <FormDialog {...props} onSubmit={() => onSubmit(name.trim())}>
      <TextField label="Name" value={name} onChange={setName} isRequired autoFocus />
    </FormDialog>
  );
}
