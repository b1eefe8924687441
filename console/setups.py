"""How to point each SDK and coding agent at the gateway. Every value is quoted for the language that it lands in."""

import json
from shlex import quote
from textwrap import dedent

CURL = """
    curl {sh_url}/v1/chat/completions \\
      -H {sh_authorization} \\
      -H 'Content-Type: application/json' \\
      -d {sh_body}
"""
OPENAI = """
    from openai import OpenAI

    client = OpenAI(base_url={v1}, api_key={key})
    reply = client.chat.completions.create(model={model}, messages=[{{"role": "user", "content": "Hello"}}])
    print(reply.choices[0].message.content)
"""
ANTHROPIC = """
    from anthropic import Anthropic

    client = Anthropic(base_url={url}, api_key={key})
    reply = client.messages.create(model={model}, max_tokens=4096, messages=[{{"role": "user", "content": "Hello"}}])
    print(reply.content[-1].text)
"""
GOOGLE = """
    from google import genai

    client = genai.Client(api_key={key}, http_options={{"base_url": {url}}})
    print(client.models.generate_content(model={model}, contents="Hello").text)
"""
CLAUDE_CODE = """
    export ANTHROPIC_BASE_URL={sh_url}
    export ANTHROPIC_API_KEY={sh_key}
    claude --model {sh_model}
"""
CODEX = """
    export CANDOR_KEY={sh_key}
    codex --model {sh_model} -c model_provider=candor \\
      -c {sh_codex}
"""
GEMINI_CLI = """
    export GOOGLE_GEMINI_BASE_URL={sh_url}
    export GEMINI_API_KEY={sh_key}
    gemini --model {sh_model}  # when it asks how to sign in, choose the API key
"""
OPENCODE = """
    export CANDOR_KEY={sh_key}
    export OPENCODE_CONFIG=~/opencode-candor.json
    printf %s {sh_opencode} > "$OPENCODE_CONFIG"
    opencode --model candor/{sh_model}
"""
TEMPLATES = {
    "curl": CURL,
    "OpenAI SDK": OPENAI,
    "Anthropic SDK": ANTHROPIC,
    "Google SDK": GOOGLE,
    "Claude Code": CLAUDE_CODE,
    "Codex": CODEX,
    "Gemini CLI": GEMINI_CLI,
    "opencode": OPENCODE,
}


def setups(url: str, key: str, model: str) -> dict[str, str]:
    v1, values = f"{url}/v1", {"url": url, "key": key, "model": model}
    options = {"baseURL": v1, "apiKey": "{env:CANDOR_KEY}"}
    opencode = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model: {}}}
    codex = f'name="Candor", base_url={json.dumps(v1)}, env_key="CANDOR_KEY", wire_api="responses"'
    in_shell = values | {
        "authorization": f"Authorization: Bearer {key}",
        "body": json.dumps({"model": model, "messages": [{"role": "user", "content": "Hello"}]}),
        "codex": f"model_providers.candor={{{codex}}}",
        "opencode": json.dumps({"provider": {"candor": opencode}}),
    }
    quoted = {name: json.dumps(value) for name, value in (values | {"v1": v1}).items()}
    quoted |= {f"sh_{name}": quote(value) for name, value in in_shell.items()}
    return {name: dedent(template).strip().format_map(quoted) for name, template in TEMPLATES.items()}
