"""Anthropic Messages."""

import re

from protocols.formats import Format
from protocols.messages.errors import write_error
from protocols.messages.read_reply import MessagesReader
from protocols.messages.read_request import read_request
from protocols.messages.write_reply import MessagesWriter, write_whole
from protocols.messages.write_request import carries, count_request, write_request
from protocols.protocol import Protocol

MESSAGES = Protocol(
    format=Format.MESSAGES,
    read_request=read_request,
    write_whole=write_whole,
    stream_writer=MessagesWriter,
    write_error=write_error,
    write_count=lambda tokens: {"input_tokens": tokens},
    state_slot="reasoning",
    spelling={
        "max_tokens": "max_tokens",
        "temperature": "temperature",
        "top_p": "top_p",
        "top_k": "top_k",
        "stop": "stop_sequences",
        "thinking": "thinking",
        "effort": "output_config.effort",
        "show": "thinking.display",
        "output": "output_config.format",
        "choice": "tool_choice",
        "parallel": "tool_choice.disable_parallel_tool_use",
        "user": "metadata.user_id",
        "messages": "messages",
        "instruction": "messages[].role",
        "state": "messages[].content[].signature",
        "arguments": "messages[].content[].input",
        "result": "messages[].content[].tool_use_id",
        "failed": "messages[].content[].is_error",
        "strict": "tools[].strict",
    },
    write_request=write_request,
    count_request=count_request,
    reply_reader=MessagesReader,
    path=lambda model, operation: "/v1/messages/count_tokens" if operation == "count" else "/v1/messages",
    headers=lambda key: {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {}),
    passed_headers=frozenset({"anthropic-version", "anthropic-beta"}),
    carries=carries,
    tool_name=re.compile(r"[A-Za-z0-9_-]{1,128}"),
    call_id=re.compile(r"[A-Za-z0-9_-]+"),
    usual_reasoning="budget",
    max_stop_sequences=1000,
    arguments_as_object=True,
    max_temperature=1,
)
