"""What one model can do in one format. The defaults are the common core: unknown means try."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
ReasoningMode = Literal["none", "effort", "budget", "adaptive", "adaptive_or_budget", "level"]


class Capabilities(Struct, frozen=True, forbid_unknown_fields=True):
    # Content
    images: bool = True
    files: bool = True
    audio: bool = True
    video: bool = True
    media_in_results: bool = True
    late_instructions: bool | None = None  # unknown: kept on a native route, else sent as user text
    prefill: bool = True
    user_after_results: bool = True  # a user's turn may come straight after tool results

    # Tools and output
    tools: bool = True
    tool_forms: bool = True  # freeform, namespaced and deferred tools, on a native route
    hosted_tools: bool = True  # those of its own protocol
    parallel_calls: bool = True
    strict_tools: bool = True
    forced_choice: bool = True
    named_choice: bool = True  # a forced choice may name its tool
    none_choice: bool = True  # it obeys a choice of no tool
    parallel_switch: bool = True
    output_schema: bool = True
    json_mode: bool = True
    output_with_tools: bool = True  # a schema or JSON mode, in a request that has tools
    stop: bool = True
    sampling: Literal["always", "without_reasoning", "never"] = "always"
    temperature_with_top_p: bool = True

    # Limits and state
    context_tokens: Annotated[int, Meta(gt=0)] | None = None
    max_output_tokens: Annotated[int, Meta(gt=0)] | None = None
    caching: bool = True
    stored_state: bool = False  # it continues a response by its ID

    # Reasoning
    reasoning: ReasoningMode | None = None  # unknown: kept on a native route, else the protocol's usual mode
    efforts: tuple[Effort, ...] = ("low", "medium", "high")
    reasoning_off: Literal["off", "between_tools", "never"] = "off"
    reasons_by_default: bool = False
    reasoning_with_tools: bool = True
    max_reasoning_budget: Annotated[int, Meta(gt=0)] | None = None
    replay_reasoning: bool = True
    call_signatures: bool = False

    # Quirks
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    call_ids: Literal["standard", "nine_alphanumerics"] = "standard"
    betas: tuple[str, ...] | None = None  # the beta flags that the provider knows; unknown: all travel
    automatic_cache_marks: bool = True
    rejected_fields: tuple[str, ...] = ()  # or ignored; each a name, or `list[].name`

    # Quirks of Chat Completions
    developer_role: bool = True
    reasoning_switch: Literal["thinking", "enable_thinking"] | None = None  # the field that turns reasoning on and off
    reasoning_split: bool = False  # unless asked, it puts its reasoning into the answer's text
    reasoning_in_content: bool = False  # earlier reasoning returns as a chunk of the message's content
