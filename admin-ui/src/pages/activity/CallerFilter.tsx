import { useKeyName } from '../../api/keys';
import { useOne } from '../../api/queries';
import { useOrg } from '../../shell/org';
import { CALLER_KINDS } from '../../ui/Caller';
import { SelectFilter, type FilterProps } from '../../ui/filters';
import { loadStats } from '../stats/rows';
import { lastDays } from '../usage/range';

/** Offers the recent callers. Any other is reached by its name on one of its tasks or conversations. */
export function CallerFilter({ agent, ...filter }: FilterProps & { agent?: string }) {
  const { org } = useOrg().path;
  const keyName = useKeyName();
  const query = { ...lastDays(90), agent, group_by: 'caller', limit: 1000 };
  const callers = useOne(['callers', org, query], () => loadStats(org, query)).data?.items ?? [];
  const options = callers
    .map(({ caller = '', caller_name, caller_kind = 'key' }) => ({
      value: caller,
      label: `${keyName(caller, caller_name ?? 'Unknown')} · ${CALLER_KINDS[caller_kind]}`,
    }))
    .sort((a, b) => a.label.localeCompare(b.label));
  return <SelectFilter label="Caller" all="All callers" unlisted="One caller" options={options} {...filter} />;
}
