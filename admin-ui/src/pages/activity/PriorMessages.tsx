import { Text } from '@mantine/core';
import { History } from 'lucide-react';
import { Fragment } from 'react';
import { plural } from '../../lib/text';
import { Answer, Said } from '../../messages/bubbles';
import { Disclosure } from '../../messages/Disclosure';
import { PartList } from '../../messages/PartList';
import { asParts } from '../../messages/parts';
import { Section } from '../../ui/layout';
import { Verbatim } from '../../ui/values';

interface Prior {
  instructions?: string[];
  exchanges?: { request: unknown[]; reply: unknown[] }[];
}

/** The caller wrote the replies too, so they are not rendered as an agent's are. */
export function PriorMessages({ of: { instructions = [], exchanges = [] } }: { of: Prior }) {
  return (
    <Section
      card
      title="Earlier messages"
      description="The caller sent these with its request. Portico cannot tell whether the agent gave these replies."
    >
      {instructions.map((text, index) => (
        <div key={index}>
          <Text fw={550}>The caller&apos;s system message</Text>
          <Verbatim>{text}</Verbatim>
        </div>
      ))}
      {exchanges.length > 0 && (
        <Disclosure icon={History} title={plural(exchanges.length, 'earlier turn')}>
          {exchanges.map(({ request, reply }, index) => (
            <Fragment key={index}>
              {request.length > 0 && (
                <Said by="Caller">
                  <PartList of={asParts(request)} />
                </Said>
              )}
              {reply.length > 0 && (
                <Answer>
                  <PartList of={asParts(reply)} />
                </Answer>
              )}
            </Fragment>
          ))}
        </Disclosure>
      )}
    </Section>
  );
}
