import { Wrench } from 'lucide-react';
import { json } from '../lib/json';
import { Badge, Status } from '../ui/badges';
import { CopyField } from '../ui/code';
import { Disclosure } from './Disclosure';
import { hasFailed, type Step } from './parts';
import { useToolLabel } from './useToolLabel';

/** `live` says that a result may still come. */
export function StepCard({ step, live }: { step: Step; live?: boolean }) {
  const labelOf = useToolLabel();
  const answered = step.response !== undefined;
  const title = (
    <>
      <code>{labelOf(step.name)}</code>
      {answered ? (
        <Status of={hasFailed(step) ? 'failed' : 'done'} />
      ) : live ? (
        <Status of="running" />
      ) : (
        <Badge>Requested</Badge>
      )}
    </>
  );
  return (
    <Disclosure icon={Wrench} title={title}>
      {step.args !== undefined && <CopyField label="Arguments" value={json(step.args)} />}
      {answered && <CopyField label="Result" value={json(step.response)} />}
    </Disclosure>
  );
}
