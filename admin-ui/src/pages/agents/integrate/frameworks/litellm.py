# pip install litellm
import os

import litellm

URL = "AGENT_ENDPOINT"

chunks = litellm.completion(
    model="a2a/portico",
    api_base=URL,
    api_key=os.environ["PORTICO_KEY"],
    messages=[{"role": "user", "content": "What can you do?"}],
    stream=True,
)
for chunk in chunks:
    print(chunk.choices[0].delta.content or "", end="", flush=True)
