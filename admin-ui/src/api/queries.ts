import { notifications } from '@mantine/notifications';
import {
  QueryCache,
  QueryClient,
  useInfiniteQuery,
  useMutation,
  useQuery,
  type UseQueryOptions,
} from '@tanstack/react-query';
import { dataOf, type Call } from './client';
import { hasStatus, isMissing, Refusal } from './errors';
import { onLoginChange } from './session';
import type { Page } from './types';

const isFinal = (error: Error) => error instanceof Refusal && error.status >= 400;

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      // The user's role may have changed, and the page should follow it. The organization's own refusal would loop.
      if (hasStatus(error, 403) && queryKey[0] !== 'org') void queryClient.invalidateQueries({ queryKey: ['org'] });
    },
  }),
  defaultOptions: {
    // The browser's idea of "offline" is wrong for a server on this machine.
    queries: { networkMode: 'always', retry: (failures, error) => failures < 2 && !isFinal(error) },
    mutations: { networkMode: 'always' },
  },
});

onLoginChange(() => {
  queryClient.clear();
});

/** Only what is on screen is fetched again, which is cheaper than tracking what each change touches. */
export const refresh = () => queryClient.invalidateQueries();

export const LIVE_MS = 2000;

type Options<T> = Pick<UseQueryOptions<T>, 'enabled' | 'refetchInterval' | 'staleTime' | 'gcTime'>;
export type LoadPage<T> = (query: { cursor?: string; limit: number }) => Call<Page<T>>;

export interface Loadable<T> {
  data: T | undefined;
  error: Error | null;
  refetch: () => unknown;
}

export interface List<T> extends Loadable<T[]> {
  more?: { load: () => unknown; loading: boolean };
}

/** A reply's data, or null for a 404. */
export const orNothing = <T>(call: Call<T>) =>
  dataOf(call).catch((error: Error) => (isMissing(error) ? null : Promise.reject(error)));

/** For something that may not have been set up: its data is then null. */
export function useOptional<T>(queryKey: unknown[], load: () => Call<T>, options?: Options<T | null>) {
  return useQuery({ queryKey, queryFn: () => orNothing(load()), ...options });
}

export function useOne<T>(queryKey: unknown[], load: () => Call<T>, options?: Options<T>) {
  return useQuery({ queryKey, queryFn: () => dataOf(load()), ...options });
}

export async function everyPage<T>(load: LoadPage<T>) {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const page = await dataOf(load({ cursor, limit: 1000 }));
    items.push(...page.items);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return items;
}

/** A whole list, for those that stay short or must be summed. */
export function useAll<T>(queryKey: unknown[], load: LoadPage<T>, options?: Options<T[]>) {
  return useQuery({ queryKey, queryFn: () => everyPage(load), ...options });
}

/** A list that grows without end, a page at a time. */
export function usePages<T>(queryKey: unknown[], load: LoadPage<T>, { limit = 25, pollMs = 0 } = {}): List<T> {
  const query = useInfiniteQuery({
    queryKey: [...queryKey, limit],
    queryFn: ({ pageParam }) => dataOf(load({ cursor: pageParam, limit })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    refetchInterval: pollMs,
  });
  return {
    data: query.data?.pages.flatMap((page) => page.items),
    error: query.error,
    refetch: query.refetch,
    more: query.hasNextPage ? { load: query.fetchNextPage, loading: query.isFetchingNextPage } : undefined,
  };
}

let lastToast = '';

export const hideToast = () => notifications.hide(lastToast);

/** Replaces the one before, since a pile of them would cover a phone's screen. */
export function toast(message: string) {
  hideToast();
  lastToast = notifications.show({ message, role: 'status' });
}

export const warn = (message: string) => notifications.show({ message, color: 'red', autoClose: 10_000 });

/** A change with no form, so its failure is shown as a notification. */
export function useAction<Input = void, Output = unknown>(
  mutationFn: (input: Input) => Promise<Output>,
  success?: string,
) {
  return useMutation({
    mutationFn,
    onSuccess: () => void (success && toast(success)),
    onError: (error) => warn(error.message),
    onSettled: refresh,
  });
}
