import { compact, number } from "../ui/format";

export interface Series {
  name: string;
  /** One for each day. */
  values: number[];
}

const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const dayName = (day: string | undefined) => day && DAY.format(new Date(day));

/** The next number whose half is round too. */
function ceiling(value: number) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return Math.ceil(Math.max(value, 1) / unit / 2) * 2 * unit;
}

/** Stacked bars, one for each day. Up to five series get colours of their own. */
export function BarChart({ title, days, series }: { title: string; days: string[]; series: Series[] }) {
  const totals = days.map((_, at) => series.reduce((sum, { values }) => sum + (values[at] ?? 0), 0));
  const most = Math.max(...totals);
  const top = ceiling(most);
  const summary = `${title}. The most was ${number(most)}, on ${dayName(days[totals.indexOf(most)]) ?? ""}.`;
  return (
    <figure className="card stack">
      <figcaption className="row wrap">
        <h2 className="chart-title">{title}</h2>
        {series.map(({ name }, colour) => (
          <span key={name} className="legend row small muted">
            <i data-series={colour} />
            <span className="truncate">{name}</span>
          </span>
        ))}
      </figcaption>
      <div className="chart" role="img" aria-label={summary}>
        <div className="chart-scale">
          {[top, top / 2, 0].map((mark) => (
            <span key={mark}>{compact(mark)}</span>
          ))}
        </div>
        <div className="chart-bars">
          {days.map((day, at) => (
            <div
              key={day}
              title={[
                dayName(day),
                ...series.map(({ name, values }) => `${name}: ${number(values[at] ?? 0)}`),
              ].join("\n")}
            >
              {series.map(({ name, values }, colour) => (
                <i
                  key={name}
                  data-series={colour}
                  style={{ height: `${(100 * (values[at] ?? 0)) / top}%` }}
                />
              ))}
            </div>
          ))}
        </div>
        <div className="chart-days">
          {[0, Math.floor(days.length / 2), -1].map((at) => (
            <span key={at}>{dayName(days.at(at))}</span>
          ))}
        </div>
      </div>
    </figure>
  );
}
