import { useState } from 'react';
import type { Schema } from '../api/types';
import { withLabels } from '../api/words';
import { LongTextField } from '../forms/fields';
import { Form } from '../forms/Form';
import { capitalize } from '../lib/text';
import { Notice } from '../ui/feedback';
import { Section } from '../ui/layout';
import { Facts } from '../ui/values';

type Report = Schema['TokenReport'];

const STEPS: Record<string, string> = { jwks: 'key set', not_before: 'start time', link: 'provisioning' };

function headline({ valid, failed_step: step }: Report) {
  if (valid) return 'This token is accepted.';
  // The last step, which is about the settings and not the token.
  if (!step || step === 'channel') return 'This token is good, but it opens nothing.';
  return `Refused at the ${STEPS[step] ?? step} step.`;
}

function Verdict({ report }: { report: Report }) {
  const { valid, reason, issuer, user, actor, warnings } = report;
  return (
    <>
      <Notice tone={valid ? 'good' : 'bad'}>
        <strong>{headline(report)}</strong> {reason && capitalize(withLabels(reason))}
      </Notice>
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {withLabels(warning)}
        </Notice>
      ))}
      {issuer && <Facts of={{ Issuer: issuer, User: user, Actor: actor }} />}
    </>
  );
}

export function TokenCheck({ check }: { check: (body: { token: string }) => Promise<Report> }) {
  const [report, setReport] = useState<Report>();
  async function submit({ token }: { token: string }) {
    setReport(undefined);
    setReport(await check({ token: token.trim() }));
  }
  return (
    <Section
      card
      title="Check a token"
      description="See which step would refuse it under the saved settings. It is neither stored nor logged."
    >
      <Form initial={{ token: '' }} submit={submit} label="Check token" transient>
        <LongTextField name="token" label="Token" placeholder="eyJ…" spellCheck={false} autoComplete="off" />
      </Form>
      {report && <Verdict report={report} />}
    </Section>
  );
}
