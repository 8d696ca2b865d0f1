import { use } from 'react';
import { count } from '../lib/text';
import { OrgContext } from './org';

const noting = (cap?: number | null) => (description?: string) =>
  cap ? `${description ?? ''} The operator caps it at ${count(cap)}.`.trim() : description;

/** Each adds the operator's cap, if there is one, to the description of a limit's field. */
export function useCapNotes() {
  // The platform's own channel is in no organization.
  const org = use(OrgContext)?.org;
  return { rate: noting(org?.max_rate_limit), tasks: noting(org?.max_tasks) };
}
