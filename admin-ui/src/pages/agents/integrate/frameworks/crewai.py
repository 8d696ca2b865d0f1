# pip install 'crewai[a2a]'
# The crew's own model decides what to delegate, so set OPENAI_API_KEY too.
import os

from crewai import Agent, Crew, Task
from crewai.a2a import A2AClientConfig
from crewai.a2a.auth import BearerTokenAuth

URL = "AGENT_ENDPOINT"

portico = A2AClientConfig(
    endpoint=f"{URL}/.well-known/agent-card.json",
    auth=BearerTokenAuth(token=os.environ["PORTICO_KEY"]),
    accepted_output_modes=["text/plain"],
    timeout=300,
    # Take the remote answer as it is, and do not reword it.
    trust_remote_completion_status=True,
)
desk = Agent(role="Front desk", goal="Pass questions to the remote agent", backstory="You delegate.", a2a=portico)
task = Task(description="Ask the remote agent: What can you do?", expected_output="Its answer", agent=desk)
print(Crew(agents=[desk], tasks=[task]).kickoff())
