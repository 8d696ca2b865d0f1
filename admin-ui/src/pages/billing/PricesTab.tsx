import { api } from '../../api/client';
import { useOne } from '../../api/queries';
import { useOrg } from '../../shell/org';
import { Table } from '../../ui/DataTable';
import { Loaded } from '../../ui/feedback';
import { Section } from '../../ui/layout';

export function PricesTab() {
  const { path } = useOrg();
  const prices = useOne(['prices', path], () => api.GET('/api/v1/orgs/{org}/prices', { params: { path } }));
  return (
    <Loaded query={prices}>
      {({ run_micros, tool_call_micros, default_model, models = {} }) => (
        <>
          <Section
            title="Fees"
            description="A turn costs the same from A2A or chat. Refused calls and retries are free."
          >
            <Table
              label="Fees"
              rows={[
                { name: 'Each run', micros: run_micros },
                { name: 'Each tool call', micros: tool_call_micros },
              ]}
              columns={[
                { title: 'For', cell: ({ name }) => name },
                { title: 'Price', micros: ({ micros }) => micros },
              ]}
            />
          </Section>
          <Section title="Tokens" description="For a million tokens, apart from what your provider charges you.">
            <Table
              label="Token prices"
              rows={[
                ...Object.entries(models).map(([name, price]) => ({ name, ...price })),
                { name: Object.keys(models).length ? 'Any other model' : 'Any model', ...default_model },
              ]}
              columns={[
                { title: 'Model', cell: ({ name }) => name },
                { title: 'Input', micros: (price) => price.input_micros_per_mtok },
                {
                  title: 'Cached input',
                  micros: (price) => price.cached_input_micros_per_mtok ?? price.input_micros_per_mtok,
                },
                { title: 'Output', micros: (price) => price.output_micros_per_mtok },
              ]}
            />
          </Section>
        </>
      )}
    </Loaded>
  );
}
