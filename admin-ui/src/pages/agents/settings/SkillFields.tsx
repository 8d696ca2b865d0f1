import { Button, Group, Input, Stack } from '@mantine/core';
import { api, dataOf } from '../../../api/client';
import { toast, useAction } from '../../../api/queries';
import type { Agent, Schema } from '../../../api/types';
import { useFormContext } from '../../../forms/context';
import { LongTextField, TagsField, TextField } from '../../../forms/fields';
import { Rows } from '../../../forms/Rows';
import { plural } from '../../../lib/text';
import { useOrg } from '../../../shell/org';
import { Notice } from '../../../ui/feedback';

const BLANK: Schema['Skill'] = { id: '', name: '', description: '', tags: [], examples: [] };

/** Fills the form, so that the owner reads the skills before they are public. */
function CopyFromRemote({ slug }: { slug: string }) {
  const { form } = useFormContext();
  const path = { ...useOrg().path, slug };
  const copy = useAction(async () => {
    const { items } = await dataOf(api.GET('/api/v1/orgs/{org}/agents/{slug}/remote-skills', { params: { path } }));
    const written = form.getValues().skills as Schema['Skill'][];
    form.setFieldValue('skills', [...written.filter(({ id }) => items.every((item) => item.id !== id)), ...items]);
    if (items.length > 0) toast(`Copied ${plural(items.length, 'skill')}. Save to publish.`);
    return items;
  });
  return (
    <>
      <Group>
        <Button variant="default" aria-busy={copy.isPending} onClick={() => copy.mutate()}>
          Copy from the remote card
        </Button>
      </Group>
      {copy.data?.length === 0 && <Notice>The remote agent names no skills.</Notice>}
    </>
  );
}

export function SkillFields({ agent }: { agent?: Agent }) {
  const { readOnly } = useFormContext();
  return (
    <Stack gap="xs">
      <div>
        <Input.Label labelElement="div">Skills</Input.Label>
        <Input.Description>
          Public on the card, where other agents read them to decide what to ask. With none, it has one generic skill.
        </Input.Description>
      </div>
      <Rows name="skills" noun="skill" blank={BLANK} fieldWidth={240}>
        {(path) => (
          <>
            <TextField name={`${path}.id`} label="Skill id" />
            <TextField name={`${path}.name`} label="Skill name" />
            <LongTextField name={`${path}.description`} label="What it does" rows={2} />
            <TagsField name={`${path}.tags`} label="Skill tags" />
            <TagsField name={`${path}.examples`} label="Example requests" splitChars={[]} />
          </>
        )}
      </Rows>
      {!readOnly && agent?.runtime.kind === 'remote' && <CopyFromRemote slug={agent.slug} />}
    </Stack>
  );
}
