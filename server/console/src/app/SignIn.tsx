import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { request } from "../api/client";
import { SHOWN_IN_PLACE } from "../api/queries";
import { signIn } from "../api/session";
import { Button } from "../ui/Button";
import { ErrorNotice } from "../ui/feedback";
import { Form, TextField } from "../ui/fields";
import logo from "./logo.svg";

export function SignIn() {
  const [key, setKey] = useState("");
  const check = useMutation({
    mutationFn: () => request("/assistants", { key: key.trim(), query: { limit: 1 } }),
    onSuccess: () => signIn(key.trim()),
    meta: SHOWN_IN_PLACE,
  });
  return (
    <main className="sign-in">
      <title>Sign in · Locum</title>
      <Form className="card" onSubmit={check.mutate}>
        <img src={logo} alt="" width={40} height={40} />
        <div className="stack tight">
          <h1>Sign in to Locum</h1>
          <p className="muted">
            Open the link that <code>locum serve</code> prints when it starts, or paste a key.
          </p>
        </div>
        <TextField
          label="API key"
          type="password"
          value={key}
          onChange={setKey}
          validate={(text) =>
            /^[ -~]*$/.test(text) ? null : "A key has only plain letters, digits and signs."
          }
          isRequired
          autoFocus
        />
        <ErrorNotice error={check.error} />
        <Button type="submit" variant="primary" isPending={check.isPending}>
          Sign in
        </Button>
      </Form>
    </main>
  );
}
