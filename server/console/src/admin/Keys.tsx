import { KeyRound, Plus, RefreshCw } from "lucide-react";
import { useState } from "react";

import { api, path } from "../api/client";
import { refresh, useApi } from "../api/queries";
import type { List } from "../api/types";
import { Button, IconButton } from "../ui/Button";
import { Code } from "../ui/Code";
import { DeleteButton, Dialog, FormDialog } from "../ui/Dialog";
import { Badge, Empty, Loaded } from "../ui/feedback";
import { Select, Switch, TextField, type Option } from "../ui/fields";
import { ago, words } from "../ui/format";
import { Table, type Column } from "../ui/Table";
import type { Key, Role } from "./types";

const ROLES: Option<Role>[] = [
  { id: "member", label: "Member", help: "Uses this project." },
  { id: "admin", label: "Admin", help: "Also manages every project and key." },
  { id: "gateway", label: "Gateway", help: "Uses the project that a header names." },
  { id: "metrics", label: "Metrics", help: "Only reads /metrics." },
];

const GRACES = [
  { id: "0", label: "At once" },
  { id: "3600", label: "In an hour" },
  { id: "86400", label: "In a day" },
];

const nameOf = (key: Key) => key.name || key.id;

const COLUMNS: Column<Key>[] = [
  { title: "Name", cell: nameOf },
  { title: "Ends in", optional: true, cell: (key) => <code>…{key.hint}</code> },
  { title: "Role", cell: (key) => <Badge>{words(key.role) + (key.may_inspect ? ", inspects" : "")}</Badge> },
  { title: "Created", optional: true, cell: (key) => ago(key.created_at) },
];

export function Keys({ project }: { project: string }) {
  const keys = useApi<List<Key>>("/locum/keys", { project });
  const [asked, setAsked] = useState<"new" | Key>();
  const [secret, setSecret] = useState<string>();
  const close = () => setAsked(undefined);

  async function issue(route: string, body: object) {
    setSecret((await api.post<Key>(route, body)).secret);
    void refresh("/locum/keys");
  }
  const actions: Column<Key> = {
    title: "Actions",
    hideTitle: true,
    cell: (key) => (
      <>
        <IconButton compact icon={RefreshCw} label={`Rotate ${nameOf(key)}`} onPress={() => setAsked(key)} />
        <DeleteButton
          compact
          label={`Revoke ${nameOf(key)}`}
          onDelete={() => api.delete(path`/locum/keys/${key.id}`).then(() => refresh("/locum/keys"))}
        >
          Whatever uses this key will be refused within a second.
        </DeleteButton>
      </>
    ),
  };
  return (
    <section className="stack">
      <div className="row">
        <h2 className="grow">Keys</h2>
        <Button icon={Plus} onPress={() => setAsked("new")}>
          New key
        </Button>
      </div>
      <Loaded query={keys}>
        {({ data }) =>
          data.length ? (
            <Table label="Keys" rows={data} columns={[...COLUMNS, actions]} />
          ) : (
            <Empty icon={KeyRound} title="No keys yet">
              Make one for each application, so that you can revoke it alone. The server's own key is not
              listed here.
            </Empty>
          )
        }
      </Loaded>
      {asked === "new" && (
        <NewKey onSubmit={(body) => issue("/locum/keys", { project, ...body })} onClose={close} />
      )}
      {typeof asked === "object" && (
        <Rotation onSubmit={(body) => issue(path`/locum/keys/${asked.id}/rotate`, body)} onClose={close} />
      )}
      {secret && !asked && (
        <Dialog title="Copy the key now" isDismissable={false} onClose={() => setSecret(undefined)}>
          <p className="muted">Locum keeps only a hash of it, and cannot show it again.</p>
          <Code wrap>{secret}</Code>
        </Dialog>
      )}
    </section>
  );
}

interface Asking {
  onSubmit: (body: object) => Promise<void>;
  onClose: () => void;
}

function NewKey({ onSubmit, onClose }: Asking) {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("member");
  const [wantsInspection, setInspection] = useState(false);
  const isAllowed = role === "member" || role === "admin";
  const mayInspect = isAllowed && wantsInspection;
  return (
    <FormDialog
      title="New key"
      action="Create"
      onSubmit={() => onSubmit({ name, role, may_inspect: mayInspect })}
      onClose={onClose}
    >
      <TextField label="Name" value={name} onChange={setName} isRequired autoFocus />
      <Select label="Role" options={ROLES} value={role} onChange={setRole} />
      <Switch
        label="May inspect"
        help="Lists everyone's threads, and downloads uploaded documents."
        isDisabled={!isAllowed}
        isSelected={mayInspect}
        onChange={setInspection}
      />
    </FormDialog>
  );
}

function Rotation({ onSubmit, onClose }: Asking) {
  const [grace, setGrace] = useState("0");
  return (
    <FormDialog
      title="Rotate the key"
      action="Rotate"
      onSubmit={() => onSubmit({ grace_seconds: Number(grace) })}
      onClose={onClose}
    >
      <Select label="The old secret stops working" options={GRACES} value={grace} onChange={setGrace} />
    </FormDialog>
  );
}
