-- The tools that a connector had when an agent was last saved with every guardrail's tool in place. While a rule has
-- lost its tool, any other tool may be that one under a new name.
CREATE TABLE known_tools (
    agent_id uuid NOT NULL REFERENCES agent ON DELETE CASCADE,
    connector_id uuid NOT NULL REFERENCES connector ON DELETE CASCADE,
    names text[] NOT NULL,
    PRIMARY KEY (agent_id, connector_id)
);
CREATE INDEX known_tools_by_connector ON known_tools (connector_id);
