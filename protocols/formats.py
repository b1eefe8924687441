"""The names of the wire formats, as configuration and records spell them."""

from enum import StrEnum


class Format(StrEnum):
    CHAT = "openai_chat_completions"
    RESPONSES = "openai_responses"
    MESSAGES = "anthropic_messages"
    GEMINI = "gemini_generate_content"
