import { Tabs, Text } from '@mantine/core';
import { CodeBlock } from '../../../ui/code';
import type { Settings } from './settings';
import { frameworks, javascript, python, shell } from './snippets';

/** A tab's value goes into element ids, which can have no spaces. */
const idOf = (name: string) => name.replaceAll(' ', '-');

export function Examples({ settings: { curl, endpoint_url } }: { settings: Settings }) {
  const examples = Object.entries({
    curl: shell(curl),
    Python: python(endpoint_url),
    JavaScript: javascript(endpoint_url),
    ...Object.fromEntries(frameworks(endpoint_url)),
  });
  return (
    <Tabs defaultValue="curl" keepMounted={false}>
      <Tabs.List aria-label="Example call" mb="xs">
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
        Set PORTICO_KEY to a key with access, then run it.
      </Text>
    </Tabs>
  );
}
