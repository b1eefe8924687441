from protocols.failure import bad_reply
from protocols.parts import Call, Reasoning, Text
from protocols.provider_errors import read_error
from protocols.reply import Reason, Sink
from protocols.reply_reader import ReplyReader
from protocols.usage import Usage, service_tier
from protocols.wire import Json, as_text, without

_FILTERS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION")
REASONS: dict[str, Reason] = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "unfinished"}
REASONS |= dict.fromkeys((*_FILTERS, "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"), "filter")
PLAIN_CHUNK = frozenset({"candidates", "usageMetadata", "modelVersion", "responseId", "createTime"})
PLAIN_CANDIDATE = frozenset({"content", "index", "finishReason"})


class GeminiReader(ReplyReader):
    """The finish waits for the end of the stream, because usage may follow the finish reason."""

    def __init__(self, sink: Sink, native: bool, token_limit: int | None = None) -> None:
        super().__init__(sink, native, token_limit)
        self._last: Json = {}
        self._reason: str | None = None
        self._whole = False

    def whole(self, body: Json) -> None:
        self._whole = True
        self.frame(body)
        self._reason = self._reason or ("STOP" if body["candidates"][0]["content"] else None)
        self._last = body
        self.end_of_stream()

    def frame(self, data: Json) -> None:
        if data.get("error"):
            raise read_error(data)
        self.start(data)
        if counts := data.get("usageMetadata"):
            self.usage = _usage(counts, self.usage.web_searches)
            self._last["usageMetadata"] = counts
        if data.get("promptFeedback", {}).get("blockReason"):
            self._reason, self._last = "SAFETY", self._last | data
        elif "candidates" not in data and not counts:
            self.passing(data)
        for candidate in data.get("candidates") or ():
            if not candidate.get("index"):
                self._candidate(candidate, data)
            elif not self._whole:
                self.passing(without(data, "usageMetadata") | {"candidates": [candidate]})

    def end_of_stream(self) -> None:
        if self._reason and not self.finished:
            # The other reasons say that the model failed. Only Gemini's own clients can tell that from a finish.
            if self._reason not in REASONS and not self.native:
                raise bad_reply(f"The provider stopped with the reason {self._reason}.", "provider_error")
            self.finish(REASONS.get(self._reason, "unfinished"), self._last)
        super().end_of_stream()

    def _candidate(self, candidate: Json, data: Json) -> None:
        if queries := set(filter(None, (candidate.get("groundingMetadata") or {}).get("webSearchQueries") or ())):
            # Before Gemini 3, the fee is for the prompt and not for each query.
            once = str(data.get("modelVersion")).startswith(("gemini-1", "gemini-2"))
            self.usage.web_searches = 1 if once else len(queries)
        for part in (candidate.get("content") or {}).get("parts") or ():
            self._part(part)
        if reason := candidate.get("finishReason"):
            self._reason, self._last = reason, self._last | data | {"candidates": [candidate]}
        elif self.native and not self._whole and (candidate.keys() - PLAIN_CANDIDATE or data.keys() - PLAIN_CHUNK):
            self.passing(without(data, "usageMetadata") | {"candidates": [without(candidate, "content")]})

    def _part(self, source: Json) -> None:
        call, text = source.get("functionCall"), source.get("text")
        # Only a call's signature is needed again. One on text would reach other clients as reasoning after the answer.
        if signature := source.get("thoughtSignature"):
            source = without(source, "thoughtSignature")
            if call or self.native:
                block = self.blocks.get("thought") or self.open("thought", Reasoning())
                assert isinstance(block.part, Reasoning)
                block.part.state = {"thoughtSignature": signature}
                self.end(block)
        if call:
            block = self.open(object(), Call(call.get("id") or "", call["name"], source=source))
            self.add(block, as_text(call.get("args") or {}))
            self.end(block)
        elif text:
            key = "thought" if source.get("thought") else "text"
            part = Reasoning(source=source) if key == "thought" else Text(source=source)
            self.add(self.blocks.get(key) or self.open(key, part), text, source)
        elif text is None and source:
            self.open_opaque(object(), source, whole=True)


def _usage(counts: Json, searches: int) -> Usage:
    read = counts.get("promptTokenCount", 0) + counts.get("toolUsePromptTokenCount", 0)
    thoughts = counts.get("thoughtsTokenCount", 0)
    written = counts.get("candidatesTokenCount", 0) + thoughts
    cached = counts.get("cachedContentTokenCount", 0)
    tier = service_tier(counts.get("serviceTier"), counts.get("trafficType"))
    usage = Usage(read, cached, 0, written, thoughts, web_searches=searches, service_tier=tier)
    usage.input_audio_tokens = max(_tokens_of(counts, "prompt", "AUDIO") - _tokens_of(counts, "cache", "AUDIO"), 0)
    usage.output_audio_tokens = _tokens_of(counts, "candidates", "AUDIO")
    usage.output_image_tokens = _tokens_of(counts, "candidates", "IMAGE")
    return usage


def _tokens_of(counts: Json, side: str, modality: str) -> int:
    details = counts.get(f"{side}TokensDetails") or ()
    return sum([detail.get("tokenCount", 0) for detail in details if detail.get("modality") == modality])
