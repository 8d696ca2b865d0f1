# pip install 'strands-agents[a2a]'
import os

import httpx
from a2a.client import ClientConfig
from strands.agent.a2a_agent import A2AAgent

URL = "AGENT_ENDPOINT"

http = httpx.AsyncClient(headers={"Authorization": f"Bearer {os.environ['PORTICO_KEY']}"}, timeout=300)
agent = A2AAgent(URL, client_config=ClientConfig(httpx_client=http))
print(agent("What can you do?"))
