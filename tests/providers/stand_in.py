"""A simulated model behind Chat Completions. It does everything right, except for the one fault that it is given."""

import json
import re

from tests.provider import Raw, as_json, error
from tests.replies import Answer, chat, chat_chunk, sse

# How a stream goes on that was opened before its request turned out to be malformed.
EARLY_STREAMS = {
    "reports in the stream": [{"error": {"type": "invalid_request_error"}}],
    "swallows an error": ["[DONE]"],
}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else " ".join(part["text"] for part in content)


class StandIn:
    def __init__(self, fault=""):
        self.fault = fault

    def __call__(self, received):
        body, fault = received.body, self.fault
        if not isinstance(body["messages"], list):
            if received.streams and fault in EARLY_STREAMS:
                return Raw([sse([chat_chunk({"role": "assistant"}), *EARLY_STREAMS[fault]])])
            return error(500 if fault == "crashes on a malformed request" else 400, "messages must be a list")
        if refusal := self._refusal(body):
            return error(400, refusal)
        messages, tools = self._seen(body["messages"]), [] if fault == "drops tools" else body.get("tools", [])
        answer = Answer("Hm.") if fault == "is weak" else self._answer(body, messages, tools)
        answer.input, answer.cached, answer.reasoning = len(json.dumps([messages, tools])), 0, 0
        answer.output = body["max_tokens"] if answer.cut_by_limit else 10
        return self._delivered(answer, received.streams)

    def _refusal(self, body):
        messages = body["messages"]
        return {
            "refuses tools": "tools" in body and "no tools here",
            "refuses two calls": any(len(m.get("tool_calls", [])) > 1 for m in messages) and "one call a turn",
            "refuses its reasoning": any("reasoning_content" in m for m in messages) and "bad reasoning_content",
            "refuses a temperature": "temperature" in body and "temperature is fixed",
        }.get(self.fault)

    def _seen(self, messages):
        match self.fault:
            case "drops late instructions":
                return messages[:1] + [m for m in messages[1:] if m["role"] != "system"]
            case "drops results":
                return [m for m in messages if m["role"] != "tool"]
            case "drops failed results":
                return [m for m in messages if not text_of(m).startswith("Error")]
            case "drops earlier turns" if messages[-1]["role"] == "user":
                return [m for m in messages[:-1] if m["role"] == "system"] + messages[-1:]
        return messages

    def _answer(self, body, messages, tools):
        question = [text_of(m) for m in messages if m["role"] == "user"][-1]
        if any("tool_calls" in m for m in messages):
            return Answer("It says: " + " ".join(text_of(m) for m in messages if m["role"] == "tool"))
        if tools and (body.get("tool_choice") == "required" or not (self.fault == "is shy" or "Do not" in question)):
            calls = [{"plan": plan} for plan in ("basic", "pro") if f"{plan} plan" in question] or [{"plan": "pro"}]
            if "enterprise" in question and (not tools[0]["function"].get("strict") or self.fault == "ignores strict"):
                calls = [{"plan": "enterprise"}]
            thought = "Hm." if "reasoning_effort" in body else ""
            return Answer(calls=[("get_plan_info", call) for call in calls], thought=thought)
        if "response_format" in body and self.fault != "ignores the schema":
            return Answer('{"plan": "pro", "available": true}')
        if "Count" in question:
            return Answer("1, 2, 3, 4", cut_by_limit=True)
        words = re.findall(r"(?:word is|is now) (\w+)", " ".join(map(text_of, messages)))
        return Answer(words[-1] if words else "Hello.")

    def _delivered(self, answer, streams):
        cut = answer.cut_by_limit
        if self.fault == "hides a cut":
            answer.cut_by_limit = False
        if self.fault == "loses argument pieces" and streams:
            answer.calls = [(name, json.dumps(arguments)[4:]) for name, arguments in answer.calls]
        whole, frames = chat(answer)
        if not streams:
            return as_json(whole)
        return Raw([sse(frames[:-3] if cut and self.fault == "breaks off a cut stream" else frames)])
