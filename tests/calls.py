"""The smallest request in each client protocol, over plain HTTP, and the configuration that tests share."""

import json

PROTOCOLS = ("chat", "responses", "messages", "gemini")
PAIRS = [(client, provider) for client in PROTOCOLS for provider in PROTOCOLS]
FORMATS = {
    "chat": "openai_chat_completions",
    "responses": "openai_responses",
    "messages": "anthropic_messages",
    "gemini": "gemini_generate_content",
}
UPSTREAM_MODELS = {
    "chat": "local-chat",
    "responses": "gpt-5",
    "messages": "claude-sonnet-4-5",
    "gemini": "gemini-3-flash",
}
KEY, OTHER_KEY = "sk-made-up-plum-0123456789abcdefghij", "sk-made-up-fig-0123456789abcdefghijk"
PROVIDER_KEY = "made-up-provider-key-0123456789"


def configuration(provider_url):
    """A model named after each provider protocol, and two tenants."""
    return {
        "providers": [
            {"name": name, "base_url": f"{provider_url}/v1", "api_key": PROVIDER_KEY, "formats": [format]}
            for name, format in FORMATS.items()
        ],
        "models": [
            {"name": name, "deployments": [{"provider": name, "upstream_model": model}]}
            for name, model in UPSTREAM_MODELS.items()
        ],
        "tenants": [
            {"name": "plum", "keys": [{"name": "main", "secret": KEY}]},
            {"name": "fig", "keys": [{"name": "main", "secret": OTHER_KEY}]},
        ],
    }


def request(client, model="chat", stream=False, text="Hello", **fields):
    """The path and the body."""
    if isinstance(text, dict):  # Responses has a field of this name
        text, fields = "Hello", fields | {"text": text}
    if client == "gemini":
        path = f"/v1beta/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}"
        return path, {"contents": [{"role": "user", "parts": [{"text": text}]}]} | fields
    said = [{"role": "user", "content": text}]
    path, body = {
        "chat": ("/v1/chat/completions", {"messages": said}),
        "responses": ("/v1/responses", {"input": said, "store": False}),
        "messages": ("/v1/messages", {"messages": said, "max_tokens": 4000}),
    }[client]
    return path, {"model": model} | body | ({"stream": True} if stream else {}) | fields


def ask(gateway, client="chat", model="chat", stream=False, key=KEY, headers=None, **fields):
    path, body = request(client, model, stream, **fields)
    return gateway.http.post(path, json=body, headers={"authorization": f"Bearer {key}"} | (headers or {}))


def frames(stream):
    """The JSON in a stream's bytes: its data lines, and Gemini's bare error."""
    lines = [line.removeprefix(b"data: ") for line in stream.split(b"\n")]
    return [json.loads(line) for line in lines if line.startswith(b"{")]


def error_code(body):
    """Candor's code, from any protocol's envelope or from a failed stream's last frame."""
    if "response" in body:
        return body["response"]["error"]["type"]
    match body["error"]:
        case {"details": {"error_code": code}} | {"details": [{"reason": code}, *_]} | {"code": code}:
            return code
