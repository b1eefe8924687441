"""OpenAI Chat Completions."""

import re

from protocols import openai
from protocols.chat.read_reply import ChatReader
from protocols.chat.read_request import read_request
from protocols.chat.write_reply import ChatWriter, write_whole
from protocols.chat.write_request import carries, write_request
from protocols.formats import Format
from protocols.protocol import Protocol

CHAT = Protocol(
    format=Format.CHAT,
    read_request=read_request,
    write_whole=write_whole,
    stream_writer=ChatWriter,
    write_error=openai.write_error,
    write_count=lambda tokens: {"prompt_tokens": tokens},
    state_slot="none",
    spelling={
        "max_tokens": "max_tokens",
        "temperature": "temperature",
        "top_p": "top_p",
        "seed": "seed",
        "frequency_penalty": "frequency_penalty",
        "presence_penalty": "presence_penalty",
        "stop": "stop",
        "thinking": "reasoning_effort",
        "effort": "reasoning_effort",
        "output": "response_format",
        "verbosity": "verbosity",
        "choice": "tool_choice",
        "parallel": "parallel_tool_calls",
        "user": "user",
        "cache_key": "prompt_cache_key",
        "candidates": "n",
        "messages": "messages",
        "instruction": "messages[].role",
        "state": "messages[].reasoning_content",
        "arguments": "messages[].tool_calls[].function.arguments",
        "result": "messages[].tool_call_id",
        "strict": "tools[].function.strict",
    },
    write_request=write_request,
    count_request=None,
    reply_reader=ChatReader,
    path=lambda model, operation: "/chat/completions",
    headers=openai.headers,
    carries=carries,
    tool_name=openai.TOOL_NAME,
    call_id=re.compile(r"[\x21-\x7e]{1,40}"),
    usual_reasoning="effort",
    max_stop_sequences=4,
    min_output_tokens=1,
)
