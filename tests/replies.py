"""Providers' replies, spelt out from the SDKs' types without any of Candor's code."""

import json
import os
from dataclasses import dataclass, field

SIGNATURE = "c2lnbmVkK2J5L3RoZT8+Pn5wcm92aWRlcg=="


@dataclass
class Answer:
    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments) or (name, arguments, ID); arguments may be raw text
    thought: str = ""
    cut_by_limit: bool = False
    # Input includes the cached tokens, and output the reasoning.
    input: int = 100
    cached: int = 40
    output: int = 30
    reasoning: int = 10

    def each_call(self):
        for name, arguments, *id in self.calls:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield (id[0] if id else f"call_{os.urandom(12).hex()}"), name, text


def split(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def sse(frames):
    """A frame is a dict, or text that stands after `data: ` as it is."""
    lines = []
    for frame in frames:
        name = f"event: {frame['type']}\n" if isinstance(frame, dict) and "type" in frame else ""
        lines.append(f"{name}data: {frame if isinstance(frame, str) else json.dumps(frame, ensure_ascii=False)}\n\n")
    return "".join(lines).encode()


def chat_chunk(delta=None, finish=None, **more):
    choices = [{"index": 0, "delta": delta or {}, "finish_reason": finish}]
    return {
        "id": "chatcmpl-up",
        "object": "chat.completion.chunk",
        "created": 7,
        "model": "up",
        "choices": choices,
    } | more


def chat(answer):
    """Each function returns the whole reply and its stream."""
    message = {"role": "assistant", "content": answer.text or None}
    frames = [chat_chunk({"role": "assistant"})]
    for name, text in (("reasoning_content", answer.thought), ("content", answer.text)):
        message |= {name: text} if text else {}
        frames += [chat_chunk({name: piece}) for piece in split(text)]
    for index, (id, name, arguments) in enumerate(answer.each_call()):
        call = {"id": id, "type": "function"}
        message.setdefault("tool_calls", []).append(call | {"function": {"name": name, "arguments": arguments}})
        fragments = [call | {"function": {"name": name}}] + [{"function": {"arguments": p}} for p in split(arguments)]
        frames += [chat_chunk({"tool_calls": [{"index": index} | fragment]}) for fragment in fragments]
    reason = "length" if answer.cut_by_limit else "tool_calls" if answer.calls else "stop"
    usage = {
        "prompt_tokens": answer.input,
        "prompt_tokens_details": {"cached_tokens": answer.cached},
        "completion_tokens": answer.output,
        "completion_tokens_details": {"reasoning_tokens": answer.reasoning},
        "total_tokens": answer.input + answer.output,
    }
    choice = {"index": 0, "message": message, "finish_reason": reason}
    whole = chat_chunk(object="chat.completion", choices=[choice], usage=usage)
    return whole, [*frames, chat_chunk(finish=reason), chat_chunk(choices=[], usage=usage), "[DONE]"]


def responses(answer):
    items, frames = [], []

    def add(item, emptied, event, text, **place):
        at = {"output_index": len(items)}
        frames.append({"type": "response.output_item.added", "item": item | emptied} | at)
        frames.extend(
            {"type": f"response.{event}.delta", "item_id": item["id"], "delta": p} | at | place for p in split(text)
        )
        frames.append({"type": "response.output_item.done", "item": item} | at)
        items.append(item)

    if answer.thought:
        summary = [{"type": "summary_text", "text": answer.thought}]
        item = {"type": "reasoning", "id": "rs_up", "summary": summary, "encrypted_content": SIGNATURE}
        add(item, {"summary": [], "encrypted_content": None}, "reasoning_summary_text", answer.thought, summary_index=0)
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        item = {"type": "message", "id": "msg_up", "role": "assistant", "status": "completed", "content": content}
        add(item, {"content": []}, "output_text", answer.text, content_index=0, logprobs=[])
    for id, name, arguments in answer.each_call():
        item = {
            "type": "function_call",
            "id": f"fc_up{len(items)}",
            "call_id": id,
            "name": name,
            "arguments": arguments,
        }
        add(item, {"arguments": ""}, "function_call_arguments", arguments)
    begun = {"id": f"resp_up{os.urandom(6).hex()}", "object": "response", "created_at": 7, "model": "up", "output": []}
    usage = {
        "input_tokens": answer.input,
        "input_tokens_details": {"cached_tokens": answer.cached, "cache_write_tokens": 0},
        "output_tokens": answer.output,
        "output_tokens_details": {"reasoning_tokens": answer.reasoning},
        "total_tokens": answer.input + answer.output,
    }
    whole = begun | {"output": items, "usage": usage, "status": "completed"}
    if answer.cut_by_limit:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    frames = [
        {"type": "response.created", "response": begun},
        *frames,
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, [frame | {"sequence_number": number} for number, frame in enumerate(frames)]


def messages(answer):
    blocks, frames = [], []

    def add(block, emptied, deltas):
        at = {"index": len(blocks)}
        frames.append({"type": "content_block_start", "content_block": block | emptied} | at)
        frames.extend({"type": "content_block_delta", "delta": delta} | at for delta in deltas)
        frames.append({"type": "content_block_stop"} | at)
        blocks.append(block)

    if answer.thought:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in split(answer.thought)]
        block = {"type": "thinking", "thinking": answer.thought, "signature": SIGNATURE}
        add(block, {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta", "signature": SIGNATURE}])
    if answer.text:
        add(
            {"type": "text", "text": answer.text},
            {"text": ""},
            [{"type": "text_delta", "text": p} for p in split(answer.text)],
        )
    for id, name, arguments in answer.each_call():
        block = {"type": "tool_use", "id": id, "name": name, "input": parsed(arguments)}
        add(block, {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in split(arguments)])
    usage = {"input_tokens": answer.input - answer.cached, "cache_read_input_tokens": answer.cached, "output_tokens": 1}
    written = {"output_tokens": answer.output, "output_tokens_details": {"thinking_tokens": answer.reasoning}}
    begun = {"id": "msg_up", "type": "message", "role": "assistant", "model": "up", "content": [], "usage": usage}
    stop = {"stop_reason": "max_tokens" if answer.cut_by_limit else "tool_use" if answer.calls else "end_turn"}
    end = [{"type": "message_delta", "delta": stop, "usage": written}, {"type": "message_stop"}]
    return begun | stop | {"content": blocks, "usage": usage | written}, [
        {"type": "message_start", "message": begun},
        *frames,
        *end,
    ]


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def gemini_chunk(parts, finish=None, **more):
    candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": finish} if finish else {})
    return {"candidates": [candidate], "modelVersion": "up", "responseId": "up"} | more


def gemini(answer):
    calls = [{"functionCall": {"name": name, "args": parsed(arguments)}} for _, name, arguments in answer.each_call()]
    if calls and answer.thought:
        calls[0]["thoughtSignature"] = SIGNATURE
    usage = {
        "promptTokenCount": answer.input,
        "cachedContentTokenCount": answer.cached,
        "candidatesTokenCount": answer.output - answer.reasoning,
        "thoughtsTokenCount": answer.reasoning,
        "totalTokenCount": answer.input + answer.output,
    }
    reason = "MAX_TOKENS" if answer.cut_by_limit else "STOP"

    def parts(pieces):
        return (
            [{"text": p, "thought": True} for p in pieces(answer.thought)]
            + [{"text": p} for p in pieces(answer.text)]
            + calls
        )

    whole = gemini_chunk(parts(lambda text: [text] if text else []), reason, usageMetadata=usage)
    return whole, [
        *(gemini_chunk([part]) for part in parts(split)),
        gemini_chunk([{"text": ""}], reason, usageMetadata=usage),
    ]


REPLIES = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}
