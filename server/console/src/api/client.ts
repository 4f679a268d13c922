import { EventSourceParserStream } from "eventsource-parser/stream";

import { API_URL } from "./address";
import { apiKey, chosenProject, signOut } from "./session";

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 when no response came. */
    readonly status: number,
    readonly param: string | null = null,
    /** The whole response, for routes that say more than a message. */
    readonly body: unknown = null,
  ) {
    super(message);
  }
}

export type Query = Record<string, string | number | boolean | null | undefined>;

export interface RequestOptions {
  method?: "GET" | "POST" | "DELETE";
  query?: Query;
  body?: unknown;
  signal?: AbortSignal;
  key?: string;
}

/** A template tag that keeps each value one segment: path`/threads/${id}`. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export const PROJECT_HEADER = "X-Locum-Admin-Project";

export function credentials(key = apiKey.get()): Record<string, string> {
  const project = chosenProject.get();
  return { authorization: `Bearer ${key ?? ""}`, ...(project && { [PROJECT_HEADER]: project }) };
}

export const unreachable = () => new ApiError("Locum did not answer. Check that the server is running.", 0);

export function refusal(status: number, text: string) {
  try {
    const body = JSON.parse(text) as { error: { message: string; param: string | null } };
    return new ApiError(body.error.message, status, body.error.param, body);
  } catch {
    // A proxy's own page.
    return new ApiError(`The server answered with status ${status}.`, status);
  }
}

/** `route` is relative to /v1. Anything but a success is thrown as an ApiError. */
export async function request(route: string, { method, query, body, signal, key }: RequestOptions = {}) {
  const url = new URL(API_URL + route);
  for (const [name, value] of Object.entries(query ?? {})) {
    if (value != null && value !== "") url.searchParams.set(name, String(value));
  }
  const sentKey = key ?? apiKey.get();
  const response = await fetch(url, {
    method: method ?? (body === undefined ? "GET" : "POST"),
    headers: { ...credentials(sentKey), "content-type": "application/json" },
    body: JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch((error: unknown) => {
    throw signal?.aborted ? error : unreachable();
  });
  if (response.ok) return response;
  if (response.status === 401 && sentKey === apiKey.get()) signOut();
  throw refusal(response.status, await response.text());
}

async function json<T>(route: string, options: RequestOptions) {
  return (await (await request(route, options)).json()) as T;
}

export const api = {
  get: <T>(route: string, query?: Query, signal?: AbortSignal) => json<T>(route, { query, signal }),
  post: <T>(route: string, body: unknown = {}) => json<T>(route, { body }),
  delete: (route: string) => json<unknown>(route, { method: "DELETE" }),
};

/** Server-sent events up to `done`. A stream that breaks off before it throws. */
export async function* events<E extends { event: string; data: unknown }>(
  route: string,
  options: RequestOptions,
): AsyncGenerator<E> {
  const { body } = await request(route, options);
  if (!body) throw unreachable();
  const reader = body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  for (;;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    options.signal?.throwIfAborted();
    if (!value) throw new ApiError("The connection to Locum broke off.", 0);
    if (value.event === "done") return;
    yield { event: value.event, data: JSON.parse(value.data) as unknown } as E;
  }
}
