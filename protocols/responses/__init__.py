"""OpenAI Responses."""

import re

from protocols import openai
from protocols.formats import Format
from protocols.protocol import Protocol
from protocols.responses.read_reply import ResponsesReader
from protocols.responses.read_request import read_request
from protocols.responses.write_reply import ResponsesWriter, write_whole
from protocols.responses.write_request import carries, count_request, write_request

RESPONSES = Protocol(
    format=Format.RESPONSES,
    read_request=read_request,
    write_whole=write_whole,
    stream_writer=ResponsesWriter,
    write_error=openai.write_error,
    write_count=lambda tokens: {"object": "response.input_tokens", "input_tokens": tokens},
    state_slot="reasoning",
    spelling={
        "max_tokens": "max_output_tokens",
        "temperature": "temperature",
        "top_p": "top_p",
        "thinking": "reasoning",
        "effort": "reasoning.effort",
        "show": "reasoning.summary",
        "output": "text.format",
        "verbosity": "text.verbosity",
        "choice": "tool_choice",
        "parallel": "parallel_tool_calls",
        "user": "user",
        "cache_key": "prompt_cache_key",
        "messages": "input",
        "instruction": "input[].role",
        "state": "input[].encrypted_content",
        "arguments": "input[].arguments",
        "result": "input[].call_id",
        "strict": "tools[].strict",
    },
    write_request=write_request,
    count_request=count_request,
    reply_reader=ResponsesReader,
    path=lambda model, operation: "/responses/input_tokens" if operation == "count" else "/responses",
    headers=openai.headers,
    passed_headers=frozenset({"openai-beta", "x-openai-internal-codex-responses-lite"}),
    carries=carries,
    tool_name=openai.TOOL_NAME,
    call_id=re.compile(r"[\x21-\x7e]{1,64}"),
    usual_reasoning="effort",
    min_output_tokens=16,
)
