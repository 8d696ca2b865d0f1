// Asks before a page with unsaved edits is left.

import { Button, Group, Modal, Text } from '@mantine/core';
import { useEffect } from 'react';
import { createHashRouter, useBeforeUnload, useBlocker, type DataRouter, type RouteObject } from 'react-router';

/** What holds the edits: the page, or only the view of it that the address's query picks. */
type Holder = 'page' | 'view';

const unsaved = new Map<symbol, Holder>();

/** Marks the page as having edits that leaving it would lose. */
export function useUnsaved(isUnsaved: boolean, holder: Holder = 'page') {
  useEffect(() => {
    if (!isUnsaved) return undefined;
    const mark = Symbol();
    unsaved.set(mark, holder);
    return () => void unsaved.delete(mark);
  }, [isUnsaved, holder]);
}

/** The router takes only one of these. `waiting` is whether a dialog waits for the server's answer. */
export function useLeaveGuard(waiting: boolean) {
  const blocker = useBlocker(({ currentLocation, nextLocation, historyAction }) => {
    if (currentLocation.pathname === nextLocation.pathname)
      return currentLocation.search !== nextLocation.search && [...unsaved.values()].includes('view');
    // A dialog covers the links, so any move but Back or Forward is its own, as after a deletion.
    return waiting ? String(historyAction) === 'POP' : unsaved.size > 0;
  });
  useBeforeUnload((event) => {
    if (waiting || unsaved.size > 0) event.preventDefault();
  });
  const isBlocked = blocker.state === 'blocked';
  useEffect(() => {
    if (waiting) blocker.reset?.();
  }, [waiting, blocker]);
  return isBlocked && !waiting ? { stay: blocker.reset, leave: blocker.proceed } : undefined;
}

/** A router cannot hold back an address that was typed, so this one takes that back and goes there by itself. */
export function createGuardedRouter(routes: RouteObject[]): DataRouter {
  function takeBack(event: PopStateEvent) {
    if (event.state !== null || unsaved.size === 0) return;
    event.stopImmediatePropagation();
    const typed = location.hash.slice(1) || '/';
    history.replaceState(null, '', router.createHref(router.state.location));
    void router.navigate(typed);
  }
  // The window's listeners are called in the order that they were added, so this one must precede the router's.
  window.addEventListener('popstate', takeBack);
  const router = createHashRouter(routes);
  return router;
}

export function LeaveDialog({ stay, leave }: { stay: () => void; leave: () => void }) {
  return (
    <Modal opened onClose={stay} title="Leave without saving?" size={440} zIndex={250}>
      <Text>Your changes have not been saved.</Text>
      <Group justify="flex-end" gap="xs" mt="lg">
        <Button variant="default" onClick={stay} data-autofocus>
          Keep editing
        </Button>
        <Button color="red" onClick={leave}>
          Discard changes
        </Button>
      </Group>
    </Modal>
  );
}
