import { Box, Menu, Text, UnstyledButton } from '@mantine/core';
import { Check, ChevronsUpDown, Landmark, Plus } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { useMe, useOrgs } from '../api/resources';
import classes from './Frame.module.css';
import { orgAddress } from './org';

export function OrgSwitcher({ place, detail }: { place: string; detail: string }) {
  const current = useParams().org;
  const orgs = useOrgs().data ?? [];
  const me = useMe().data;
  return (
    <Menu position="bottom-start" width={250}>
      <Menu.Target>
        <UnstyledButton className={classes.item} aria-label={`${place}: switch organization`}>
          <span className={classes.initial}>{Array.from(place)[0]?.toUpperCase()}</span>
          <Box flex={1} miw={0}>
            <Text fw={600} lh={1.3} truncate>
              {place}
            </Text>
            <Text c="dimmed" size="xs" truncate>
              {detail}
            </Text>
          </Box>
          <ChevronsUpDown />
        </UnstyledButton>
      </Menu.Target>
      <Menu.Dropdown mah="70dvh" style={{ overflowY: 'auto' }}>
        {orgs.map(({ id, name }) => (
          <Menu.Item key={id} component={Link} to={orgAddress(id)} rightSection={id === current && <Check />}>
            {name}
          </Menu.Item>
        ))}
        {!me?.sso_org_id && (
          <>
            {orgs.length > 0 && <Menu.Divider />}
            <Menu.Item component={Link} to="/new-organization" leftSection={<Plus />}>
              New organization
            </Menu.Item>
          </>
        )}
        {me?.platform_admin && (
          <Menu.Item component={Link} to="/platform" leftSection={<Landmark />}>
            Platform admin
          </Menu.Item>
        )}
      </Menu.Dropdown>
    </Menu>
  );
}
