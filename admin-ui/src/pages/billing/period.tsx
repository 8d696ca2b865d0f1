import { isDay } from '../../lib/dates';
import { useFilters } from '../../lib/useFilters';
import { openPresets } from '../usage/range';
import { RangePicker } from '../usage/RangePicker';

/** The UTC days that the address names. Either end may be open. */
export function usePeriod() {
  const [filters, setFilters] = useFilters<'from' | 'to'>();
  const [from, to] = [filters.from, filters.to].map((day) => (day && isDay(day) ? day : undefined));
  const picker = <RangePicker named={openPresets()} range={{ from: from ?? '', to: to ?? '' }} onChange={setFilters} />;
  return { period: { from, to }, picker, isBackwards: Boolean(from && to && from > to) };
}
