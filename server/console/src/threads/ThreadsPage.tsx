import { MessagesSquare, SearchX } from "lucide-react";
import { useEffect, useState } from "react";
import { useLocation, useNavigate } from "react-router";

import { path } from "../api/client";
import { useList } from "../api/queries";
import type { Metadata } from "../api/types";
import { LinkButton } from "../ui/Button";
import { Empty, Loaded, Loading, Status } from "../ui/feedback";
import { SearchField } from "../ui/fields";
import { ago, number } from "../ui/format";
import { Page } from "../ui/Page";
import { More, Table, type Column } from "../ui/Table";
import "./threads.css";

interface Summary {
  id: string;
  created_at: number;
  metadata: Metadata;
  preview: string;
  message_count: number;
  last_run: { status: string } | null;
}

const SCREENFUL = 20;
const TYPING_MS = 250;

const COLUMNS: Column<Summary>[] = [
  {
    title: "Thread",
    cell: ({ id, preview, metadata }) => (
      <>
        {preview || "No text"}
        <span className="thread-note muted small">
          {[...Object.entries(metadata).map((pair) => pair.join("=")), id].join(" · ")}
        </span>
      </>
    ),
  },
  { title: "Last run", cell: ({ last_run: run }) => run && <Status status={run.status} /> },
  { title: "Messages", number: true, optional: true, cell: (thread) => number(thread.message_count) },
  { title: "Created", optional: true, cell: (thread) => ago(thread.created_at) },
];

export function ThreadsPage() {
  // Kept in the history's state, so that Back returns to the same search.
  const query = (useLocation().state as { query?: string } | null)?.query ?? "";
  const [typed, setTyped] = useState(query);
  const navigate = useNavigate();
  useEffect(() => {
    if (typed === query) return;
    const timer = setTimeout(() => void navigate(".", { state: { query: typed }, replace: true }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, query, navigate]);

  return (
    <Page title="Threads">
      <SearchField
        label="Search by text, metadata or id"
        value={typed}
        onChange={setTyped}
        maxLength={1000}
      />
      <Results query={query} />
    </Page>
  );
}

function Results({ query }: { query: string }) {
  const threads = useList<Summary>("/locum/threads", { query });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = threads;
  // One request searches only so many threads.
  const isSearching = hasNextPage && !isError && (data?.length ?? 0) < SCREENFUL;
  useEffect(() => {
    if (isSearching && !isFetching) void fetchNextPage();
  }, [isSearching, isFetching, fetchNextPage, data]);

  return (
    <Loaded query={threads}>
      {(rows) => (
        <>
          {rows.length > 0 && (
            <Table label="Threads" rows={rows} columns={COLUMNS} link={({ id }) => path`/threads/${id}`} />
          )}
          {isSearching ? <Loading /> : <More list={threads} />}
          {!rows.length && !hasNextPage && <NoThreads query={query} />}
        </>
      )}
    </Loaded>
  );
}

function NoThreads({ query }: { query: string }) {
  return query ? (
    <Empty icon={SearchX} title="No thread matches">
      Try a phrase from a message, metadata as key=value, or the id of a thread, run or message.
    </Empty>
  ) : (
    <Empty
      icon={MessagesSquare}
      title="No threads yet"
      action={<LinkButton to="/assistants">Try an assistant</LinkButton>}
    >
      Conversations from the playground and from your applications appear here.
    </Empty>
  );
}
