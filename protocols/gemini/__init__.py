"""Gemini generateContent."""

import re
from urllib.parse import quote

from protocols.formats import Format
from protocols.gemini.errors import write_error
from protocols.gemini.read_reply import GeminiReader
from protocols.gemini.read_request import read_request
from protocols.gemini.write_reply import GeminiWriter, write_whole
from protocols.gemini.write_request import count_request, write_request
from protocols.protocol import Protocol

METHODS = {"generate": "generateContent", "stream": "streamGenerateContent?alt=sse", "count": "countTokens"}

GEMINI = Protocol(
    format=Format.GEMINI,
    read_request=read_request,
    write_whole=write_whole,
    stream_writer=GeminiWriter,
    write_error=write_error,
    write_count=lambda tokens: {"totalTokens": tokens},
    state_slot="part",
    spelling={
        "max_tokens": "generationConfig.maxOutputTokens",
        "temperature": "generationConfig.temperature",
        "top_p": "generationConfig.topP",
        "top_k": "generationConfig.topK",
        "seed": "generationConfig.seed",
        "frequency_penalty": "generationConfig.frequencyPenalty",
        "presence_penalty": "generationConfig.presencePenalty",
        "stop": "generationConfig.stopSequences",
        "thinking": "generationConfig.thinkingConfig",
        "effort": "generationConfig.thinkingConfig.thinkingLevel",
        "show": "generationConfig.thinkingConfig.includeThoughts",
        "output": "generationConfig.responseJsonSchema",
        "choice": "toolConfig.functionCallingConfig",
        "candidates": "generationConfig.candidateCount",
        "messages": "contents",
        "instruction": "systemInstruction",
        "state": "contents[].parts[].thoughtSignature",
        "arguments": "contents[].parts[].functionCall.args",
        "result": "contents[].parts[].functionResponse",
        "failed": "contents[].parts[].functionResponse.response.error",
        "strict": "toolConfig.functionCallingConfig.mode",
    },
    write_request=write_request,
    count_request=count_request,
    reply_reader=GeminiReader,
    path=lambda model, operation: f"/v1beta/models/{quote(model.removeprefix('models/'))}:{METHODS[operation]}",
    headers=lambda key: {"x-goog-api-key": key} if key else {},
    carries=lambda media: True,
    tool_name=re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"),
    call_id=re.compile(r"[\x21-\x7e]{0,128}"),
    usual_reasoning="budget",
    max_stop_sequences=5,
    min_output_tokens=1,
    arguments_as_object=True,
)
