import { clsx } from "clsx";
import { Fragment, type ReactNode } from "react";
import { Link } from "react-router";

import { Button } from "./Button";

export interface Column<T> {
  title: string;
  cell: (row: T) => ReactNode;
  /** Left out on a narrow window. */
  optional?: boolean;
  number?: boolean;
  hideTitle?: boolean;
}

interface TableProps<T> {
  label: string;
  rows: readonly T[];
  /** The first takes the spare width. */
  columns: Column<T>[];
  link?: (row: T) => string;
}

export function Table<T extends { id: string | number }>({ label, rows, columns, link }: TableProps<T>) {
  const look = ({ optional, number }: Column<T>, at: number) => clsx({ main: at === 0, optional, number });
  return (
    <div className="table-frame">
      <table className="table" aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, at) => (
              <th key={column.title} scope="col" className={look(column, at)}>
                <span className={clsx(column.hideTitle && "visually-hidden")}>{column.title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.id}>
              {columns.map((column, at) => (
                <td key={column.title} className={look(column, at)}>
                  {link && at === 0 ? (
                    <Link className="row-link" to={link(row)}>
                      {column.cell(row)}
                    </Link>
                  ) : (
                    column.cell(row)
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface Pages {
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => unknown;
}

export function More({ list, children = "Show more" }: { list: Pages; children?: string }) {
  if (!list.hasNextPage) return null;
  return (
    <Button variant="quiet" isPending={list.isFetchingNextPage} onPress={() => void list.fetchNextPage()}>
      {children}
    </Button>
  );
}

/** Names and values. A pair with no value is left out. */
export function Facts({ facts }: { facts: [string, ReactNode][] }) {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value != null && value !== false)
        .map(([name, value], at) => (
          <Fragment key={at}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}
