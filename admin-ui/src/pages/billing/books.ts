import { useOutletContext } from 'react-router';
import type { Schema } from '../../api/types';

/** Whose books a tab shows. A deleted organization has no other page, so these tabs do not use `useOrg`. */
export interface Books {
  org: Pick<Schema['Org'], 'id' | 'name' | 'created_at'>;
  /** Absent for a reader who cannot open tasks. */
  taskAddress?: (task: string) => string;
}

export function useBooks() {
  const books = useOutletContext<Books>();
  return { ...books, path: { org: books.org.id } };
}
