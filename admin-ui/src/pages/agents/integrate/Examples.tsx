import { Tabs, Text } from '@mantine/core';
import { CodeBlock } from '../../../ui/code';

/** A tab's value goes into element ids, which can have no spaces. */
const idOf = (name: string) => name.replaceAll(' ', '-');

export const RUN_HINT = 'Set PORTICO_KEY to a key with access, then run it.';

interface Props {
  label: string;
  /** Code, by the name of its tab. */
  of: Record<string, string>;
  hint?: string;
}

export function Examples({ label, of, hint = RUN_HINT }: Props) {
  const examples = Object.entries(of);
  return (
    <Tabs defaultValue={Object.keys(of).map(idOf)[0]} keepMounted={false}>
      <Tabs.List aria-label={label} mb="xs">
        {examples.map(([language]) => (
          <Tabs.Tab key={language} value={idOf(language)} fw={550} py={8}>
            {language}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {examples.map(([language, code]) => (
        <Tabs.Panel key={language} value={idOf(language)}>
          <CodeBlock label={`${language} example`}>{code}</CodeBlock>
        </Tabs.Panel>
      ))}
      <Text c="dimmed" size="xs" mt={5}>
        {hint}
      </Text>
    </Tabs>
  );
}
