import { Button } from '@mantine/core';
import { Download } from 'lucide-react';
import { api, baseUrl, dataOf } from '../../api/client';
import { useAction } from '../../api/queries';
import { saveFile } from '../../lib/download';
import { useOrg } from '../../shell/org';
import { CodeBlock } from '../../ui/code';
import { ReadOnlyNotice } from '../../ui/feedback';
import { Page, Section } from '../../ui/layout';
import { ApplyFile } from './ApplyFile';
import { YAML } from './file';

const COMMANDS = `export PORTICO_URL=${baseUrl}
portico export > portico.yaml
portico apply portico.yaml --dry-run
portico apply portico.yaml`;

export function ConfigurationPage() {
  const { path, can } = useOrg();
  const save = useAction(async () => {
    const request = api.GET('/api/v1/orgs/{org}/config', {
      params: { path },
      headers: { Accept: YAML },
      parseAs: 'blob',
    });
    saveFile('portico.yaml', await dataOf(request));
  });
  const download = (
    <Button variant="default" leftSection={<Download />} aria-busy={save.isPending} onClick={() => save.mutate()}>
      Download YAML
    </Button>
  );
  return (
    <Page
      title="Configuration"
      description="Your providers, connectors, knowledge bases, agents and issuers as one file, with no secret in it."
      actions={download}
    >
      {can.manage ? <ApplyFile /> : <ReadOnlyNotice />}
      <Section
        card
        title="From the command line"
        description={
          <>
            Put a service token in <code>PORTICO_TOKEN</code>. Nothing is deleted without <code>--prune</code>.
          </>
        }
      >
        <CodeBlock label="commands">{COMMANDS}</CodeBlock>
      </Section>
    </Page>
  );
}
