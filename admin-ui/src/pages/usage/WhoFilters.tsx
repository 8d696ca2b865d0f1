import { Button, Group, NativeSelect, TextInput } from '@mantine/core';
import { X } from 'lucide-react';
import { api } from '../../api/client';
import { useAll } from '../../api/queries';
import { useFilters } from '../../lib/useFilters';
import { Notice } from '../../ui/feedback';
import { SelectFilter, type FilterProps } from '../../ui/filters';
import { isLabelField, labelField, labelName, type LabelField, type Scope } from './rows';

/** Who spent it, as the address has it: the filters by end user and label, and one more grouping. */
export function useWho() {
  const [{ user, group = '', ...others }, setFilters] = useFilters<'user' | 'group' | LabelField>();
  const labels = Object.entries(others).filter((entry): entry is [LabelField, string] => isLabelField(entry[0]));
  const filters: Scope = { user, ...Object.fromEntries(labels) };
  return { filters, labels, group: group === 'user' || isLabelField(group) ? group : undefined, setFilters } as const;
}

/** It applies on Enter or on leaving, since only a whole name matches. */
function EndUserFilter({ value = '', onChange }: FilterProps) {
  const apply = ({ value: typed }: HTMLInputElement) => typed !== value && onChange(typed);
  return (
    <TextInput
      key={value}
      type="search"
      aria-label="End user"
      placeholder="End user's exact name"
      defaultValue={value}
      onChange={({ target }) => target.value === '' && apply(target)}
      onKeyDown={({ key, currentTarget }) => key === 'Enter' && apply(currentTarget)}
      onBlur={({ target }) => apply(target)}
    />
  );
}

export function WhoFilters({ org }: { org: string }) {
  const { filters, labels, group, setFilters } = useWho();
  const { data: known = [], error } = useAll(['usage-labels', org], (query) =>
    api.GET('/api/v1/orgs/{org}/usage/labels', { params: { path: { org }, query } }),
  );
  const unfiltered = known.filter(({ name }) => !filters[labelField(name)]);
  function addFilter(choice: string) {
    const [name, value] = JSON.parse(choice) as [string, string];
    setFilters({ [labelField(name)]: value });
  }
  return (
    <>
      <Group gap="xs">
        <SelectFilter
          label="Group by"
          all="Group by…"
          options={[
            { value: 'user', label: 'By end user' },
            ...known.map(({ name }) => ({ value: labelField(name), label: `By label ${name}` })),
          ]}
          value={group}
          onChange={(group) => setFilters({ group })}
        />
        <EndUserFilter value={filters.user} onChange={(user) => setFilters({ user })} />
        {unfiltered.length > 0 && (
          <NativeSelect aria-label="Label" maw={220} value="" onChange={({ target }) => addFilter(target.value)}>
            <option value="">Filter by label…</option>
            {unfiltered.flatMap(({ name, values }) =>
              values.map((value) => (
                <option key={`${name}=${value}`} value={JSON.stringify([name, value])}>
                  {name}: {value}
                </option>
              )),
            )}
          </NativeSelect>
        )}
        {labels.map(([field, value]) => (
          <Button
            key={field}
            variant="default"
            maw={280}
            rightSection={<X />}
            aria-label={`Remove the filter ${labelName(field)}: ${value}`}
            onClick={() => setFilters({ [field]: '' })}
          >
            {labelName(field)}: {value}
          </Button>
        ))}
      </Group>
      {error && <Notice tone="warn">The labels cannot be listed. {error.message}</Notice>}
    </>
  );
}
