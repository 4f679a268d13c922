import { useMutation } from "@tanstack/react-query";
import { clsx } from "clsx";
import { Trash2, X } from "lucide-react";
import { useState, type ReactNode } from "react";
import * as Aria from "react-aria-components";

import { SHOWN_IN_PLACE } from "../api/queries";
import { Button, IconButton } from "./Button";
import { ErrorNotice } from "./feedback";
import { Form } from "./fields";

interface DialogProps {
  title: string;
  onClose: () => void;
  wide?: boolean;
  children: ReactNode;
}

/** Open for as long as it is rendered. */
export function Dialog({
  title,
  onClose,
  wide,
  isDismissable = true,
  children,
}: DialogProps & { isDismissable?: boolean }) {
  return (
    <Aria.ModalOverlay className="backdrop" isOpen isDismissable={isDismissable} onOpenChange={onClose}>
      <Aria.Modal className={clsx("modal", { wide })}>
        <Aria.Dialog className="dialog stack">
          <div className="row">
            <Aria.Heading slot="title" className="grow">
              {title}
            </Aria.Heading>
            <Button variant="quiet" className="square" icon={X} aria-label="Close" onPress={onClose} />
          </div>
          {children}
        </Aria.Dialog>
      </Aria.Modal>
    </Aria.ModalOverlay>
  );
}

interface FormDialogProps extends DialogProps {
  action: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, and shows what it throws. */
  onSubmit: () => unknown;
}

export function FormDialog({ action, danger, onSubmit, children, ...props }: FormDialogProps) {
  const submit = useMutation({
    mutationFn: () => Promise.resolve(onSubmit()),
    onSuccess: props.onClose,
    meta: SHOWN_IN_PLACE,
  });
  return (
    <Dialog {...props} isDismissable={false}>
      <Form onSubmit={submit.mutate}>
        {children}
        <ErrorNotice error={submit.error} />
        <div className="dialog-actions">
          <Button onPress={props.onClose}>Cancel</Button>
          <Button type="submit" variant={danger ? "danger" : "primary"} isPending={submit.isPending}>
            {action}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

interface DeleteProps {
  /** Such as "Delete assistant". Its first word goes on the button that confirms. */
  label: string;
  onDelete: () => unknown;
  compact?: boolean;
  /** What will be lost. */
  children: ReactNode;
}

export function DeleteButton({ label, onDelete, compact, children }: DeleteProps) {
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <IconButton icon={Trash2} label={label} compact={compact} onPress={() => setAsking(true)} />
      {isAsking && (
        <FormDialog
          title={`${label}?`}
          action={label.replace(/ .*/s, "")}
          danger
          onSubmit={onDelete}
          onClose={() => setAsking(false)}
        >
          <p className="muted verbatim">{children}</p>
        </FormDialog>
      )}
    </>
  );
}
