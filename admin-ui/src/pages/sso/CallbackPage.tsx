import { useNavigate, useParams, useSearchParams } from 'react-router';
import { finishSso } from '../../api/sso';
import { orgAddress } from '../../shell/org';
import { Step } from '../../shell/Step';

/** Where the provider's answer arrives. */
export function CallbackPage() {
  const { org = '' } = useParams();
  const [answer] = useSearchParams();
  const navigate = useNavigate();
  async function finish() {
    await navigate((await finishSso(org, answer)) ?? orgAddress(org), { replace: true });
  }
  return <Step run={finish} retry={() => void navigate(`/sso/${org}`, { replace: true })} />;
}
