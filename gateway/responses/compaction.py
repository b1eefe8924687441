"""Compaction for models whose provider has none: the model summarises a transcript, and Candor seals the summary."""

import re
from collections.abc import Awaitable, Callable, Iterator

from protocols.failure import Failure, bad_reply
from protocols.parts import Call, Media, Part, Result, Text
from protocols.request import Request
from protocols.seals import SUMMARY, Contents, Seals
from protocols.wire import Json

TRIGGER = "compaction_trigger"
MAX_HALVINGS = 4
_SUMMARY_ID = re.compile(r"cmp_[0-9a-f]{32}_0")
INSTRUCTIONS = (
    "You are given the transcript of a conversation between a user and an assistant. Write a summary from which the "
    "assistant can carry on without the transcript. Keep the user's goals and constraints, the decisions made, what "
    "tools found or changed, exact names, paths and numbers, and what remains to be done. Do not answer the user."
)

Ask = Callable[[str, str], Awaitable[str]]  # instructions and a prompt, to the model's answer


def is_instruction(item: Json) -> bool:
    return item.get("role") in ("system", "developer") or item.get("type") == "additional_tools"


def is_prompt(item: Json) -> bool:
    return item.get("role") == "user"


def since_last_summary(items: list[Json]) -> list[Json]:
    """A conversation keeps all of its items. The model gets the summary in place of those that it stands for."""
    last = max((place for place, item in enumerate(items) if _SUMMARY_ID.fullmatch(str(item.get("id")))), default=0)
    return [*filter(is_instruction, items[:last]), *items[last:]]


def split_for_retry(items: list[Json]) -> tuple[list[Json], list[Json]]:
    """What to summarise, and what to keep word for word: the user's last message, if nothing has followed it."""
    said = [item for item in items if not is_instruction(item)]
    kept = said[-1:] if said and is_prompt(said[-1]) else []
    return said[: len(said) - len(kept)], kept


async def compacted(request: Request, ask: Ask, seals: Seals, id: str) -> Json:
    transcript = "\n\n".join(
        f"{message.role}: {line}"
        for message in request.messages
        if message.role != "instruction"
        for line in _lines(message.parts)
    )
    summary = await _summary(transcript, ask, MAX_HALVINGS) if transcript else "Nothing has been said."
    return {
        "type": "compaction",
        "id": f"cmp_{id}_0",
        "encrypted_content": seals.seal(Contents(SUMMARY, [{"text": summary}])),
    }


async def _summary(transcript: str, ask: Ask, halvings: int) -> str:
    """A transcript that the model cannot take at once is read in halves, the second after the first one's summary."""
    try:
        summary = await ask(INSTRUCTIONS, transcript)
    except Failure as failure:
        if failure.code != "context_length_exceeded" or not halvings:
            raise
        middle = len(transcript) // 2
        first = await _summary(transcript[:middle], ask, halvings - 1)
        return await _summary(f"Summary of the start: {first}\n\n{transcript[middle:]}", ask, halvings - 1)
    if not summary.strip():
        raise bad_reply("The model gave no summary, so the history was left as it is.")
    return summary


def _lines(parts: list[Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Text):
            yield part.text
        elif isinstance(part, Call):
            yield f"[calls {part.name}] {part.arguments}"
        elif isinstance(part, Result):
            yield f"[result of {part.call.name}] " + "\n".join(_lines(part.parts))
        elif isinstance(part, Media):
            yield f"[{part.kind}]"


def unreadable_part(request: Request) -> Failure | None:
    """A provider's own compaction cannot be read, so a summary would lose what it holds."""
    for message in request.messages:
        if message.source and message.source.get("type") == "compaction":
            problem = "The history holds a compaction that only its own provider can read."
            return Failure(400, "unsupported_feature", problem, "input")
    return None
