import { flushSync } from 'react-dom';
import { useNavigate } from 'react-router';
import { api } from '../api/client';
import { setLoginToken } from '../api/session';

export function useLogOut() {
  const navigate = useNavigate();
  /** `next` is where the next login leads. */
  return async (then: string, next?: string) => {
    // This browser forgets the login even if the server cannot be told.
    await api.POST('/api/v1/auth/logout').catch(() => undefined);
    flushSync(() => setLoginToken(null));
    // After the guard's own redirect, which would send the next user back to this page.
    await navigate(then, { replace: true, state: next && { next } });
  };
}
