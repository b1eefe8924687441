"""The official SDKs, pointed at a gateway and at nothing in the environment."""

import anthropic
import httpx2
import openai
from google import genai

from tests.calls import KEY


def openai_client(gateway, key=KEY):
    http = httpx2.Client(trust_env=False, timeout=60)
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key, max_retries=0, http_client=http)


def anthropic_client(gateway, key=KEY):
    http = httpx2.Client(trust_env=False, timeout=60)
    return anthropic.Anthropic(base_url=gateway.url, api_key=key, max_retries=0, http_client=http)


def gemini_client(gateway, key=KEY):
    options = {"base_url": gateway.url, "client_args": {"trust_env": False}}
    return genai.Client(api_key=key, vertexai=False, http_options=options)
