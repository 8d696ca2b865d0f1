import { Button } from '@mantine/core';
import { usePages } from '../../api/queries';
import { count } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { useDialog } from '../../ui/dialog';
import { Loaded, Notice } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { Muted } from '../../ui/values';
import { EraseEndUser } from './EraseEndUser';
import { usagePages, type Row, type Scope } from './rows';
import { UsageTable } from './UsageTable';

/** There can be too many to fetch them all, so they come a page at a time. */
export function EndUsers({ scope, erasable }: { scope: Scope; erasable?: boolean }) {
  const open = useDialog();
  const [, setFilters] = useFilters<'user'>();
  const usage = usePages(['usage', scope, 'user'], usagePages(scope, 'user'), { limit: 1000 });
  const { more } = usage;
  const actionsOn = ({ user }: Row) =>
    user == null
      ? []
      : [
          { label: 'Show only this user', run: () => setFilters({ user }) },
          Boolean(erasable) && {
            label: 'Erase',
            danger: true,
            run: () => open(`Erase ${user}?`, <EraseEndUser user={user} />),
          },
        ];
  const loadMore = more && (
    <Button variant="default" loading={more.loading} onClick={() => void more.load()}>
      Load more
    </Button>
  );
  return (
    <Section title="By end user" description="As callers name them, in portico/user.">
      <Loaded query={usage}>
        {(rows) => (
          <>
            {more && (
              <Notice action={loadMore}>These are the first {count(rows.length)} by name. The CSV has them all.</Notice>
            )}
            <UsageTable
              noun="end user"
              name={({ user }) => user ?? <Muted>Not named</Muted>}
              rows={rows}
              actions={{ name: ({ user }) => user ?? '', items: actionsOn }}
            />
          </>
        )}
      </Loaded>
    </Section>
  );
}
