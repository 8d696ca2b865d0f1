import { Button } from '@mantine/core';
import { useEffect, useRef, useState } from 'react';
import { Refusal } from '../../api/errors';
import { isSameChoice, testModel, type ModelChoice } from '../../api/models';
import { warn } from '../../api/queries';
import { useOrg } from '../../shell/org';
import { Notice } from '../../ui/feedback';

/** A model, and the field of the form that names it. */
export interface ModelField {
  field: string;
  choice: ModelChoice;
}

/**
 * Tests a form's new and changed models before it is saved. A failure stops one save and not the next, since a
 * provider may be down for now. `progress` is for the form to show meanwhile.
 */
export function useModelCheck(stored: ModelField[]) {
  const { org } = useOrg();
  const settled = useRef<ModelChoice[]>([]);
  const [waiting, setWaiting] = useState<{ skip: () => void }>();
  // Someone who has pressed Save and then leaves the page expects their edit to be kept.
  useEffect(() => () => waiting?.skip(), [waiting]);

  async function failureOf({ choice, field }: ModelField) {
    // A bad value is left for the save to refuse, which does so beside the right field.
    const result = await testModel(org.id, choice).catch((error: Refusal) =>
      error.field ? undefined : { ok: false, detail: error.message },
    );
    if (result?.ok) settled.current.push(choice);
    return result?.ok === false ? [{ choice, field, detail: result.detail }] : [];
  }

  async function check(models: ModelField[]) {
    const known = [...stored.map(({ choice }) => choice), ...settled.current];
    const untested = models.filter(({ choice }) => !known.some((other) => isSameChoice(choice, other)));
    if (untested.length === 0) return;

    const testing = Promise.all(untested.map(failureOf)).then((each) => each.flat());
    const skipped = new Promise<void>((skip) => setWaiting({ skip }));
    const failures = await Promise.race([testing, skipped]);
    setWaiting(undefined);
    if (!failures) {
      settled.current.push(...untested.map(({ choice }) => choice));
      void testing.then((late) => late.forEach(({ detail }) => warn(detail)));
    } else if (failures[0]) {
      const { choice, field, detail } = failures[0];
      settled.current.push(choice);
      throw new Refusal(`Not saved: its test failed. Save again to keep it anyway. ${detail}`, field);
    }
  }

  const skip = (
    <Button variant="default" onClick={() => waiting?.skip()}>
      Save without waiting
    </Button>
  );
  return { check, progress: waiting && <Notice action={skip}>Testing the model before it is saved…</Notice> };
}
