import { CopyField } from '../../ui/code';
import { Notice } from '../../ui/feedback';
import { Verbatim } from '../../ui/values';
import { withoutReason } from './reasons';

interface Props {
  /** What the caller was told. */
  message: string;
  /** The task's `error_detail`. */
  detail?: string | null;
}

export function Failure({ message, detail }: Props) {
  return (
    <>
      <Notice tone="bad">
        <Verbatim>{withoutReason(message)}</Verbatim>
      </Notice>
      {detail && <CopyField label="Error detail" note="Only owners and admins see this" value={detail} />}
    </>
  );
}
