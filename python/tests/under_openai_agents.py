"""A scripted model calls guarded tools under the OpenAI Agents SDK."""

import json

import agents
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from refunds import call_both

agents.set_tracing_disabled(True)


class Scripted(agents.Model):
    """Makes one call, and then says what it was told."""

    def __init__(self, **call):
        self.call = ResponseFunctionToolCall(type="function_call", call_id="c", **call)

    async def get_response(self, system_instructions, input, *args, **kwargs):
        item = self.call
        if told := input[-1].get("output"):
            text = ResponseOutputText(type="output_text", text=told, annotations=[])
            item = ResponseOutputMessage(
                id="m", type="message", role="assistant", status="completed", content=[text]
            )
        return agents.ModelResponse(output=[item], usage=agents.Usage(), response_id=None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


def call(function, arguments):
    tool = agents.function_tool(function)
    model = Scripted(name=tool.name, arguments=json.dumps(arguments))
    told = agents.Runner.run_sync(agents.Agent(name="support", model=model, tools=[tool]), "go").final_output
    return tool.description, tool.params_json_schema["properties"], told


call_both(agents.RunContextWrapper, call)
