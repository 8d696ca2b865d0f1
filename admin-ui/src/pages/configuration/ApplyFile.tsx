import { Button, FileButton, Text } from '@mantine/core';
import { isEqual } from 'es-toolkit';
import { useRef, useState } from 'react';
import { Refusal } from '../../api/errors';
import type { Schema } from '../../api/types';
import { useFormContext } from '../../forms/context';
import { LongTextField, SwitchField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { plural } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { DialogButton } from '../../ui/dialog';
import { Notice } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { useUnsaved } from '../../ui/unsaved';
import { Changes } from './Changes';
import { readFile, send, type Draft } from './file';

interface Outcome {
  draft: Draft;
  applied: Schema['Applied'];
}

const BLANK: Draft = { text: '', prune: false };

function ChooseFile() {
  const { form } = useFormContext();
  const reset = useRef<() => void>(null);
  async function load(file: File | null) {
    if (!file) return;
    try {
      form.setFieldValue('text', await readFile(file));
    } catch (error) {
      form.setFieldError('text', `${file.name} was not read. ${(error as Error).message}`);
    }
    // Or the same file could not be chosen again after an edit.
    reset.current?.();
  }
  return (
    <FileButton accept=".yaml,.yml,.json" resetRef={reset} onChange={(file) => void load(file)}>
      {(props) => (
        <Button {...props} variant="default" mr="auto">
          Choose a file
        </Button>
      )}
    </FileButton>
  );
}

/** What each change is to. A dry run makes up new ids each time, so its fields' values can differ. */
const outline = ({ changes }: Schema['Applied']) =>
  changes.map(({ action, kind, ref, fields }) => [action, kind, ref, fields.map(({ field }) => field)]);

function ApplyButton({ preview, show }: { preview: Outcome; show: (outcome: Outcome) => void }) {
  const { path } = useOrg();
  const { draft, applied } = preview;
  const deletions = applied.changes.filter(({ action }) => action === 'delete').length;
  async function apply() {
    // Pruning would otherwise delete, unseen, what somebody has made since the preview.
    const latest = await send(path, draft, true);
    if (!isEqual(outline(latest), outline(applied))) {
      show({ draft, applied: latest });
      throw new Refusal('Not applied: the organization has changed since the preview. Cancel, and look at it again.');
    }
    show({ draft, applied: await send(path, draft, false) });
  }
  return (
    <DialogButton label="Apply" title={`Apply ${plural(applied.changes.length, 'change')}?`}>
      <Form
        initial={{}}
        submit={apply}
        label="Apply"
        success="Configuration applied"
        look={deletions ? 'danger' : undefined}
      >
        <Text>They take effect together, at once.</Text>
        {deletions > 0 && (
          <Notice tone="warn">This deletes {plural(deletions, 'item')}, which cannot be undone.</Notice>
        )}
      </Form>
    </DialogButton>
  );
}

export function ApplyFile() {
  const { path } = useOrg();
  const [current, setCurrent] = useState(BLANK);
  const [latest, setOutcome] = useState<Outcome>();
  // An edit takes the preview away, so that what is applied is always what is on screen.
  const outcome = isEqual(latest?.draft, current) ? latest : undefined;
  const isPending = Boolean(outcome?.applied.dry_run && outcome.applied.changes.length > 0);
  useUnsaved(isPending);
  async function preview(draft: Draft) {
    setOutcome(undefined);
    if (!draft.text.trim()) throw new Refusal('Paste a configuration, or choose a file', 'text');
    setOutcome({ draft, applied: await send(path, draft, true) });
  }
  return (
    <>
      <Section card title="Apply a file" description="Nothing changes until you have seen the preview.">
        <Form initial={BLANK} submit={preview} label="Preview" onEdit={setCurrent}>
          <ChooseFile />
          <LongTextField
            name="text"
            label="YAML"
            description="A secret that is a ${VARIABLE} keeps the stored one. Only the command line fills variables in."
            rows={12}
            spellCheck={false}
            styles={{ input: { fontFamily: 'var(--mantine-font-family-monospace)' } }}
          />
          <SwitchField
            name="prune"
            label="Prune"
            description="Also delete what a section does not list. A section that is left out is not touched."
          />
        </Form>
      </Section>
      {outcome && (
        <Section
          card
          title={outcome.applied.dry_run ? 'Preview' : 'Applied'}
          actions={isPending && <ApplyButton preview={outcome} show={setOutcome} />}
        >
          <Changes applied={outcome.applied} />
        </Section>
      )}
    </>
  );
}
