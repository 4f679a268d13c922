import { useMutation } from "@tanstack/react-query";
import { ChartColumn, Download } from "lucide-react";
import { useState } from "react";

import { request } from "../api/client";
import { useApi } from "../api/queries";
import { save } from "../files/stored";
import { Button } from "../ui/Button";
import { Empty, Loaded } from "../ui/feedback";
import { Segments } from "../ui/fields";
import { number } from "../ui/format";
import { Page } from "../ui/Page";
import { Table, type Column } from "../ui/Table";
import { BarChart } from "./BarChart";
import { useCaller } from "./ProjectSwitch";
import type { DayUsage } from "./types";
import "./admin.css";

type Measure = "runs" | "prompt_tokens" | "completion_tokens" | "total_tokens";
type Grouping = "model" | "project";

interface Group {
  id: string;
  rows: DayUsage[];
}

const PERIODS = ["7", "30", "90"].map((id) => ({ id, label: `${id} days` }));
const GROUPINGS = [
  { id: "model", label: "By model" },
  { id: "project", label: "By project" },
] as const;
const MEASURES: [Measure, string][] = [
  ["runs", "Runs"],
  ["prompt_tokens", "Tokens in"],
  ["completion_tokens", "Tokens out"],
];
const MOST_SERIES = 5;

const sum = (rows: DayUsage[], measure: Measure) => rows.reduce((total, row) => total + row[measure], 0);

function lastDays(count: number) {
  return Array.from({ length: count }, (_, at) =>
    new Date(Date.now() - (count - 1 - at) * 86_400_000).toISOString().slice(0, 10),
  );
}

export function UsagePage() {
  const [days, setDays] = useState(() => lastDays(30));
  const [grouping, setGrouping] = useState<Grouping>("model");
  const isAdmin = useCaller().data?.is_admin;
  const period = { from: days[0], to: days.at(-1) };
  const usage = useApi<{ data: DayUsage[] }>("/locum/usage", period);
  const download = useMutation({
    async mutationFn() {
      const response = await request("/locum/usage", { query: { ...period, format: "csv" } });
      save(await response.blob(), "locum-usage.csv");
    },
  });
  const action = (
    <Button icon={Download} isPending={download.isPending} onPress={() => download.mutate()}>
      Download CSV
    </Button>
  );
  return (
    <Page title="Usage" actions={action}>
      <div className="row wrap">
        <Segments
          label="Period"
          options={PERIODS}
          value={String(days.length)}
          onChange={(id) => setDays(lastDays(Number(id)))}
        />
        {isAdmin && <Segments label="Grouping" options={GROUPINGS} value={grouping} onChange={setGrouping} />}
        <span className="muted small">{isAdmin && "All projects. "}Days are in UTC.</span>
      </div>
      <Loaded query={usage}>
        {({ data }) =>
          data.length ? (
            <Report rows={data} days={days} grouping={grouping} />
          ) : (
            <Empty icon={ChartColumn} title="Nothing used in this period">
              Runs and tokens show here once an assistant has answered.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Report({ rows, days, grouping }: { rows: DayUsage[]; days: string[]; grouping: Grouping }) {
  const groups: Group[] = [...Map.groupBy(rows, (row) => row[grouping])]
    .map(([id, own]) => ({ id, rows: own }))
    .sort((a, b) => sum(b.rows, "total_tokens") - sum(a.rows, "total_tokens"));
  const rest = groups.slice(MOST_SERIES - 1);
  const charted =
    rest.length > 1
      ? [
          ...groups.slice(0, MOST_SERIES - 1),
          { id: `${rest.length} others`, rows: rest.flatMap((group) => group.rows) },
        ]
      : groups;
  const series = (measure: Measure) =>
    charted.map((group) => {
      const byDay = Map.groupBy(group.rows, ({ day }) => day);
      return { name: group.id, values: days.map((day) => sum(byDay.get(day) ?? [], measure)) };
    });
  const columns: Column<Group>[] = [
    { title: grouping === "model" ? "Model" : "Project", cell: ({ id }) => id },
    ...MEASURES.map(([measure, title]) => ({
      title,
      number: true,
      optional: measure === "runs",
      cell: (group: Group) => number(sum(group.rows, measure)),
    })),
  ];
  return (
    <>
      <dl className="tiles">
        {MEASURES.map(([measure, title]) => (
          <div key={measure} className="card">
            <dt className="muted small">{title}</dt>
            <dd className="figure">{number(sum(rows, measure))}</dd>
          </div>
        ))}
      </dl>
      <BarChart title="Tokens a day" days={days} series={series("total_tokens")} />
      <BarChart title="Runs a day" days={days} series={series("runs")} />
      <Table label="Totals" rows={groups} columns={columns} />
    </>
  );
}
