"""An agent for Harbor that does what galley's bash_agent does: it asks the model, runs the command, and asks again."""

import json
import os
from typing import Any

import httpx
from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

BASH = {"name": "bash", "parameters": {"type": "object", "properties": {"command": {"type": "string"}}}}


class BashAgent(BaseAgent):
    @staticmethod
    def name() -> str:
        return "bash"

    def version(self) -> str:
        return "1"

    async def setup(self, environment: BaseEnvironment) -> None:
        pass

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        messages: list[dict[str, Any]] = [{"role": "user", "content": instruction}]
        request = {"model": "instant", "messages": messages, "tools": [{"type": "function", "function": BASH}]}
        key = {"Authorization": "Bearer " + os.environ["MODEL_KEY"]}
        async with httpx.AsyncClient(base_url=os.environ["MODEL_URL"], headers=key) as model:
            while True:
                reply = (await model.post("/chat/completions", json=request)).json()["choices"][0]["message"]
                messages.append(reply)
                if not reply.get("tool_calls"):
                    return
                for call in reply["tool_calls"]:
                    result = await environment.exec(json.loads(call["function"]["arguments"])["command"])
                    said = f"{result.stdout or ''}[exit status {result.return_code}]"
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": said})
