import { useMutation } from '@tanstack/react-query';
import { isSameChoice, testModel, type ModelChoice } from '../../api/models';
import { useOrg } from '../../shell/org';

/** A test that the user asks for. Its result lasts only while the choice that was tested is the `current` one. */
export function useModelTest(current: ModelChoice) {
  const { org } = useOrg();
  const test = useMutation({
    mutationFn: (choice: ModelChoice) =>
      testModel(org.id, choice).catch(({ message }: Error) => ({ ok: false, detail: message })),
  });
  const isCurrent = isSameChoice(test.variables, current);
  return {
    run: (model = current.model) => test.mutate({ ...current, model }),
    busy: isCurrent && test.isPending,
    result: isCurrent ? test.data : undefined,
  };
}
