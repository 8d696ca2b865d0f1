import { Button, Checkbox, Radio, Stack, TextInput } from '@mantine/core';
import { useState } from 'react';
import { CARD } from '../../../ui/layout';
import { useUnsaved } from '../../../ui/unsaved';
import type { QuestionRequest, Send } from './requests';

interface QuestionProps {
  asked: QuestionRequest['questions'][number];
  answer: string[];
  onChange: (answer: string[]) => void;
}

function Question({ asked: { question, choices, multiple }, answer, onChange }: QuestionProps) {
  if (!choices?.length)
    return <TextInput label={question} value={answer[0] ?? ''} onChange={(event) => onChange([event.target.value])} />;
  const Choice = multiple ? Checkbox : Radio;
  const options = (
    <Stack gap={8} my={4}>
      {choices.map((choice, index) => (
        <Choice key={index} value={choice} label={choice} />
      ))}
    </Stack>
  );
  return multiple ? (
    <Checkbox.Group label={question} description="Choose any, or none." value={answer} onChange={onChange}>
      {options}
    </Checkbox.Group>
  ) : (
    <Radio.Group label={question} value={answer[0] ?? null} onChange={(choice) => onChange([choice])}>
      {options}
    </Radio.Group>
  );
}

export function Questions({ request: { id, questions }, send }: { request: QuestionRequest; send: Send }) {
  const [answers, setAnswers] = useState<string[][]>(questions.map(() => []));
  useUnsaved(answers.flat().join('').trim() !== '', 'view');
  // Ticking nothing is an answer too.
  const complete = questions.every(
    ({ choices, multiple }, index) => (multiple && choices?.length) || answers[index]?.join('').trim(),
  );
  return (
    <form
      aria-label="The agent's questions"
      className={CARD}
      onSubmit={(event) => {
        event.preventDefault();
        void send(answers.map((answer) => answer.join(', ') || 'None of these').join('\n'), {
          type: 'ask_user_response',
          id,
          answers: answers.map((answer) => ({ answer })),
        });
      }}
    >
      <Stack>
        {questions.map((asked, index) => (
          <Question
            key={index}
            asked={asked}
            answer={answers[index] ?? []}
            onChange={(answer) => setAnswers(answers.with(index, answer))}
          />
        ))}
        <Button type="submit" mr="auto" disabled={!complete}>
          Answer
        </Button>
      </Stack>
    </form>
  );
}
