from collections.abc import Hashable
from dataclasses import dataclass

from protocols import openai
from protocols.failure import bad_reply
from protocols.parts import Call, Reasoning, Text
from protocols.provider_errors import read_error
from protocols.reply import Reason, Sink
from protocols.reply_reader import ReplyReader
from protocols.usage import service_tier
from protocols.wire import Json, present

# The kind of item that each delta belongs to.
DELTAS = {
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "function_call",
    "response.custom_tool_call_input.delta": "custom_tool_call",
}
# These repeat what deltas and items say. The writer makes them anew.
REDUNDANT = {
    *("response.in_progress", "response.queued", "ping", "keepalive"),
    *(name.replace(".delta", ".done") for name in DELTAS),
    *(f"response.{part}_part.{step}" for part in ("content", "reasoning_summary") for step in ("added", "done")),
}
ENDS = ("response.completed", "response.incomplete", "response.failed")
REASONS: dict[str, Reason] = {"max_output_tokens": "length", "content_filter": "filter"}


@dataclass(eq=False)
class Item:
    """How much of one output item the stream has told."""

    kind: str
    announced: bool = False
    said: bool = False
    done: bool = False
    section: int | None = None


class ResponsesReader(ReplyReader):
    """Servers leave out item events, done events, indexes or IDs, so an item is found by whatever it has."""

    def __init__(self, sink: Sink, native: bool, token_limit: int | None = None) -> None:
        super().__init__(sink, native, token_limit)
        self._named: dict[Hashable, Item] = {}
        self._items: list[Item] = []

    def whole(self, body: Json) -> None:
        if body.get("error"):
            raise read_error(body)
        self.start(body)
        self._end({"status": "completed", "output": body["output"]} | body)

    def frame(self, data: Json) -> None:
        kind = data.get("type")
        if kind in DELTAS:
            self._delta(self._item(DELTAS[kind], data.get("item_id"), data.get("output_index")), data)
        elif kind in ("response.output_item.added", "response.output_item.done"):
            source = data["item"]
            item = self._item(source["type"], source.get("id") or source.get("call_id"), data.get("output_index"))
            (self._announce if kind.endswith("added") else self._complete)(item, source)
        elif kind == "response.created":
            self.start(data["response"])
        elif kind in ENDS:
            self._end(data["response"] | {"status": kind.removeprefix("response.")})
        elif kind == "error" or data.get("error"):
            raise read_error(data)
        elif kind == "response.function_call_arguments.done":
            self._catch_up(
                self._item("function_call", data.get("item_id"), data.get("output_index")), data["arguments"]
            )
        elif kind not in REDUNDANT:
            self.passing(data)

    def _item(self, kind: str, id: str | None, index: int | None) -> Item:
        item = self._named.get((kind, id if index is None else index)) or self._named.get((kind, id) if id else None)
        if item is None:
            item = self._named[kind, id] = self._named[kind, index] = Item(kind)
            self._items.append(item)
        return item

    def _announce(self, item: Item, source: Json) -> None:
        if item.announced:
            return
        item.announced = True
        if item.kind in ("function_call", "custom_tool_call"):
            call = Call(source.get("call_id") or "", source["name"], namespace=source.get("namespace"), source=source)
            call.kind = "function" if item.kind == "function_call" else "freeform"
            self.open(item, call)
        elif item.kind in ("reasoning", "compaction"):
            self.open(item, Reasoning(source=source))
        elif item.kind != "message":
            self.open_opaque(item, source)
        elif self.native:  # otherwise its first delta opens it, and tells text from a refusal
            self.open(item, Text(source=source))

    def _delta(self, item: Item, data: Json) -> None:
        block = self.blocks.get(item)
        if block is None:
            if item.kind.endswith("call"):
                return  # its name is not known yet; the finished item will bring the arguments
            item.announced = True
            block = self.open(
                item, Reasoning() if item.kind == "reasoning" else Text(refusal="refusal" in data["type"])
            )
        if item.section != data.get("summary_index"):
            item.section = data.get("summary_index")
            self.add(block, "\n\n" if block.pieces and not self.native else "")
        item.said = True
        self.add(block, data["delta"], data)

    def _catch_up(self, item: Item, text: str) -> None:
        if not item.said and text and item in self.blocks:
            item.said = True
            self.add(self.blocks[item], text)

    def _complete(self, item: Item, source: Json) -> None:
        if item.done:
            return
        item.done = True
        self.usage.file_searches += item.kind == "file_search_call"
        self.usage.other_tool_calls += item.kind in ("code_interpreter_call", "image_generation_call")
        if item.kind == "web_search_call":  # opening a page and looking within it carry no fee
            self.usage.web_searches += (source.get("action") or {}).get("type", "search") == "search"
        self._announce(item, source)
        if item not in self.blocks:
            if item.kind == "message" and not item.said:
                self.open(item, Text(refusal=_refuses(source)))
            elif item.kind == "reasoning" and source.get("encrypted_content"):
                self.open(item, Reasoning())  # its text gave way to another item, and its state comes only now
            else:
                return
        self._catch_up(item, _text_of(source))
        block = self.blocks[item]
        block.part.source = source if self.native else None
        if isinstance(block.part, Text):
            block.part.refusal = _refuses(source)
        elif item.kind == "compaction" and isinstance(block.part, Reasoning):
            block.part.state = {"type": "compaction", "encrypted_content": source["encrypted_content"]}
        elif isinstance(block.part, Reasoning):
            kept = present(**{name: source.get(name) or None for name in ("content", "encrypted_content")})
            # With neither, the provider holds the reasoning under its ID.
            block.part.state = {"summary": source.get("summary") or []} | (kept or present(id=source.get("id")))
            if not kept and not self.native:
                block.part.state = None
        self.end(block)

    def _end(self, response: Json) -> None:
        if response.get("usage"):
            fees = self.usage.web_searches, self.usage.file_searches, self.usage.other_tool_calls
            self.usage = openai.read_usage(response["usage"], "input", "output")
            self.usage.web_searches, self.usage.file_searches, self.usage.other_tool_calls = fees
        self.usage.service_tier = service_tier(response.get("service_tier"))
        if response.get("error") or response["status"] == "failed":
            raise read_error({"error": response.get("error")})
        if response["status"] not in ("completed", "incomplete"):
            raise bad_reply(f"The provider's response is {response['status']!r}.")
        # The IDs here need not be the stream's, so items of a kind pair up in order.
        streamed: dict[str, list[Item]] = {}
        for item in reversed(self._items):
            streamed.setdefault(item.kind, []).append(item)
        for source in response.get("output") or ():
            known = streamed.get(source["type"])
            self._complete(known.pop() if known else Item(source["type"]), source)
        if billed := (response.get("tool_usage") or {}).get("web_search"):
            self.usage.web_searches = billed.get("num_requests", self.usage.web_searches)
        reason: Reason = "stop"
        if response["status"] == "incomplete":
            reason = REASONS.get((response.get("incomplete_details") or {}).get("reason") or "", "unfinished")
        elif self.token_limit and self.usage.output_tokens >= self.token_limit:
            reason, self.hid_cut = "length", True  # llama.cpp calls a reply complete when its limit cut it
        self.finish(reason, response)


def _refuses(message: Json) -> bool:
    return any(part.get("type") == "refusal" for part in message.get("content") or ())


def _text_of(item: Json) -> str:
    if item["type"] == "message":
        return "".join(part.get("text") or part.get("refusal") or "" for part in item.get("content") or ())
    if item["type"] == "reasoning":
        return "\n\n".join(part["text"] for part in item.get("summary") or item.get("content") or ())
    return str(item.get({"function_call": "arguments", "custom_tool_call": "input"}.get(item["type"], "")) or "")
