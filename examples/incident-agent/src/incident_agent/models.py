"""A brain that is a model: Gemini, Anthropic or an OpenAI-compatible endpoint, through Pydantic AI."""

import asyncio
import os
from urllib.parse import urlsplit

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters

from . import Stop
from .text import cut
from .tools import DEFINITIONS

KEYS = {"gemini": "GEMINI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
SETTINGS = ModelSettings(max_tokens=16_000, timeout=300)


class ModelBrain:
    def __init__(self, model: str, base_url: str | None) -> None:
        provider, _, name = model.partition(":")
        self._provider, self._name, self._base_url = provider.strip().lower(), name.strip(), base_url
        if self._provider not in KEYS or not self._name:
            raise Stop(f"--model must be scripted, gemini:NAME, anthropic:NAME or openai:NAME, not {model!r}")
        if base_url is not None and not _is_web_address(base_url):
            raise Stop("--base-url must be an http:// or https:// address")
        self.label = f"{self._provider}:{self._name}"
        variable = KEYS[self._provider]
        self._key = os.environ.get(variable, "").strip()
        # A server of one's own may need no key.
        if not self._key and not (self._provider == "openai" and base_url):
            raise Stop(f"{self.label} needs a key in {variable}")

    def think(self, history: list[ModelMessage]) -> ModelResponse:
        try:
            return asyncio.run(self._request(history))
        # The SDKs do not validate answers, so a malformed one can raise anything.
        except Exception as error:
            # Some servers quote the key that they refuse.
            cause = str(error).replace(self._key, "[key]") if self._key else str(error)
            raise Stop(f"{self.label} failed: {cut(cause, 500)}") from error

    async def _request(self, history: list[ModelMessage]) -> ModelResponse:
        tools = ModelRequestParameters(function_tools=DEFINITIONS)
        async with self._connect() as model:
            return await model_request(model, history, model_settings=SETTINGS, model_request_parameters=tools)

    def _connect(self) -> Model:
        # Each SDK is slow to import, and a process needs one.
        if self._provider == "gemini":
            from google.genai.types import HttpRetryOptions
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            # The other two SDKs make three attempts unasked.
            retries = HttpRetryOptions(attempts=3)
            google = GoogleProvider(api_key=self._key, base_url=self._base_url, retry_options=retries)
            return GoogleModel(self._name, provider=google)
        if self._provider == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            return AnthropicModel(self._name, provider=AnthropicProvider(api_key=self._key, base_url=self._base_url))
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        openai = OpenAIProvider(api_key=self._key or "none", base_url=self._base_url)
        return OpenAIChatModel(self._name, provider=openai)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
