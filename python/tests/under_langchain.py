"""A scripted model calls guarded tools under LangChain."""

import asyncio

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from refunds import call_both


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


def call(function, arguments):
    guarded = tool(function)
    asking = AIMessage("", tool_calls=[{"name": guarded.name, "args": arguments, "id": "c"}])
    agent = create_agent(Scripted(messages=iter([asking, AIMessage("done")])), [guarded])
    start = {"messages": [("user", "go")]}
    state = asyncio.run(agent.ainvoke(start)) if guarded.coroutine else agent.invoke(start)
    *_, result, last = state["messages"]
    assert last.content == "done"
    return guarded.description, guarded.args, result.content


call_both(ToolRuntime, call)
