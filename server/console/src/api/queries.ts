import {
  MutationCache,
  QueryClient,
  skipToken,
  useInfiniteQuery,
  useQuery,
  type UseQueryOptions,
} from "@tanstack/react-query";
import { useMemo } from "react";

import { toast } from "../ui/toast";
import { api, ApiError, type Query } from "./client";
import { apiKey, chosenProject } from "./session";
import type { List } from "./types";

export const isPassing = (error: unknown) =>
  error instanceof ApiError && [0, 502, 503].includes(error.status);

/** A failed mutation shows as a toast, unless it has `meta: SHOWN_IN_PLACE`. */
export const SHOWN_IN_PLACE = { isShownInPlace: true };

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is often on this machine, so being offline says nothing about it.
    queries: { networkMode: "always", retry: (count, error) => count < 2 && isPassing(error) },
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({
    onError(error, _variables, _context, mutation) {
      if (!mutation.meta?.isShownInPlace) toast(error.message, "danger");
    },
  }),
});

apiKey.subscribe(() => queryClient.clear());
chosenProject.subscribe(() => queryClient.clear());

/** Fetches again whatever is on screen from routes that start like this. */
export function refresh(prefix: string) {
  return queryClient.invalidateQueries({
    predicate: ({ queryKey }) => String(queryKey[0]).startsWith(prefix),
  });
}

/** Takes a write's response as what its route now gives. */
export function remember(route: string, value: unknown) {
  queryClient.setQueryData([route, {}], value);
}

/** A GET. With no route it waits. */
export function useApi<T>(
  route: string | undefined,
  query: Query = {},
  options: Omit<UseQueryOptions<T>, "queryKey" | "queryFn"> = {},
) {
  return useQuery<T>({
    queryKey: [route, query],
    queryFn: route ? ({ signal }) => api.get<T>(route, query, signal) : skipToken,
    ...options,
  });
}

/** A list in pages, which <More> extends. */
export function useList<T>(
  route: string | undefined,
  query: Query = {},
  options: { staleTime?: "static"; gcTime?: number } = {},
) {
  const pages = useInfiniteQuery({
    queryKey: [route, query, "pages"],
    queryFn: route
      ? ({ pageParam, signal }) => api.get<List<T>>(route, { limit: 50, ...query, after: pageParam }, signal)
      : skipToken,
    initialPageParam: null as string | null,
    getNextPageParam: (page) => (page.has_more ? page.last_id : null),
    ...options,
  });
  const items = useMemo(() => pages.data?.pages.flatMap((page) => page.data), [pages.data]);
  return { ...pages, data: items };
}

export async function fetchAll<T>(route: string, query: Query = {}, signal?: AbortSignal) {
  const items: T[] = [];
  for (let after: string | null = null; ;) {
    const page: List<T> = await api.get(route, { limit: 100, ...query, ...(after && { after }) }, signal);
    items.push(...page.data);
    if (!page.has_more) return items;
    after = page.last_id;
  }
}

/** Every page of a short list, such as the choices of a field. */
export function useAll<T>(route: string | undefined, query: Query = {}) {
  return useQuery({
    queryKey: [route, query, "all"],
    queryFn: route ? ({ signal }) => fetchAll<T>(route, query, signal) : skipToken,
  });
}
