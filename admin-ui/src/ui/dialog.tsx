import { Button, Modal, type ButtonProps } from '@mantine/core';
import { createContext, use, useLayoutEffect, useState, type ReactNode } from 'react';
import { useLocation } from 'react-router';
import { LeaveDialog, useLeaveGuard } from './unsaved';

/** What closing a dialog would lose: a request's reply, what was typed, or a result that is shown once. */
type Hold = 'request' | 'edits' | 'result';

const OpenContext = createContext<(title: string, body: ReactNode) => void>(() => undefined);
const CloseContext = createContext<(() => void) | undefined>(undefined);
const HoldContext = createContext<((hold?: Hold) => void) | undefined>(undefined);

/** Gives the function that opens a dialog. */
export const useDialog = () => use(OpenContext);

/** Undefined outside a dialog. */
export const useCloseDialog = () => use(CloseContext);

/** Guards the enclosing dialog, if there is one. */
export function useHoldDialog(hold?: Hold) {
  const setHold = use(HoldContext);
  // In the same frame as the edit, or a quick Escape would find the dialog unguarded.
  useLayoutEffect(() => {
    if (!hold) return undefined;
    setHold?.(hold);
    return () => setHold?.(undefined);
  }, [hold, setHold]);
}

/** The menu item that opens a dialog is gone by the time that it closes, so focus goes back to the menu's button. */
function focusedControl() {
  const menuButton = document.activeElement?.closest('[role="menu"]')?.getAttribute('aria-labelledby');
  return (menuButton ? document.getElementById(menuButton) : document.activeElement) as HTMLElement | null;
}

interface Dialog {
  /** Tells a dialog from the one that it replaces, whose state it must not take over. */
  key: number;
  title: string;
  body: ReactNode;
  page: string;
  opener: HTMLElement | null;
}

export function DialogHost({ children }: { children: ReactNode }) {
  const page = useLocation().pathname;
  const [dialog, setDialog] = useState<Dialog>();
  const [hold, setHold] = useState<Hold>();
  const [discarding, setDiscarding] = useState(false);
  const leaving =
    useLeaveGuard(hold === 'request') ?? (discarding && dialog && { stay: () => setDiscarding(false), leave: close });
  if (dialog && dialog.page !== page) setDialog(undefined);

  function open(title: string, body: ReactNode) {
    setDiscarding(false);
    setDialog({ key: (dialog?.key ?? 0) + 1, title, body, page, opener: dialog?.opener ?? focusedControl() });
  }
  function close() {
    setDialog(undefined);
    setDiscarding(false);
    requestAnimationFrame(() => dialog?.opener?.focus());
  }

  return (
    <OpenContext value={open}>
      {children}
      {dialog && (
        // A stray click must not lose a half-filled form, or a key that is shown once.
        <Modal
          key={dialog.key}
          opened
          onClose={hold === 'edits' ? () => setDiscarding(true) : close}
          title={dialog.title}
          size={560}
          closeOnClickOutside={false}
          closeOnEscape={hold !== 'request' && hold !== 'result' && !leaving}
          closeButtonProps={{ 'aria-label': 'Close', disabled: hold === 'request' }}
          trapFocus={!leaving}
          returnFocus={false}
        >
          <CloseContext value={close}>
            <HoldContext value={setHold}>{dialog.body}</HoldContext>
          </CloseContext>
        </Modal>
      )}
      {leaving && <LeaveDialog {...leaving} />}
    </OpenContext>
  );
}

/** A button that opens its children in a dialog, titled like the button unless `title` is given. */
export function DialogButton({ label, title, children, ...button }: ButtonProps & { label: string; title?: string }) {
  const open = useDialog();
  return (
    <Button {...button} onClick={() => open(title ?? label, children)}>
      {label}
    </Button>
  );
}
