"""Reach OpenAI, Anthropic, Gemini and OpenAI-compatible servers, through pydantic-ai."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from roboproctor.critic.backends.base import BackendOptions, Reply, Send
from roboproctor.critic.backends.chat import ChatBackend, ChatRequest
from roboproctor.errors import BadInput
from roboproctor.llm.prices import Price, Usage, listed_price
from roboproctor.llm.providers import Endpoint
from roboproctor.llm.sdk_errors import from_sdk_error

if TYPE_CHECKING:
    from pydantic_ai import ModelResponse
    from pydantic_ai.models import Model as Client


class ApiModel(ChatBackend):
    """Serves PROVIDER:NAME: a chat model behind a provider's API, or behind a compatible server."""

    options = frozenset(
        [
            "--base-url",
            "--effort",
            "--max-tokens",
            "--no-structured",
            "--timeout",
            "--price",
            "--budget",
            "--layout",
        ]
    )

    def __init__(self, name: str, options: BackendOptions) -> None:
        endpoint = Endpoint.find(name, options.base_url, options.effort)
        self.name, self.endpoint, self.max_tokens = name, endpoint, options.max_tokens
        self.provider, self._effort = endpoint.provider, endpoint.effort
        self._structured, self._timeout = options.structured, options.timeout
        self.free_text = not options.structured
        self.identity = {
            "model": f"{self.provider.wire}:{endpoint.model}",
            "base_url": endpoint.public_url,
            "effort": endpoint.effort,
            "max_tokens": options.max_tokens,
            "structured": options.structured,
        }

    def listed_price(self) -> Price | None:
        return listed_price(self.endpoint)

    def picture_tokens(self, width: int, height: int) -> int:
        return 1120 if self.provider.maker == "google" else super().picture_tokens(width, height)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send[ChatRequest]]:
        self.endpoint.require_key()
        from pydantic_ai.models import infer_model
        from pydantic_ai.providers import infer_provider_class

        maker: Any = infer_provider_class(self.provider.maker)
        provider = maker(api_key=self.endpoint.key or "no-key", base_url=self.endpoint.base_url)
        async with infer_model(self.identity["model"], lambda _: provider) as client:
            yield partial(self._send, client, self._settings(client))

    def _settings(self, client: "Client") -> dict[str, Any]:
        """Return pydantic-ai's settings for each call, or refuse an effort that the model would not heed."""
        # Retries are ours, so that every provider backs off alike and each try is in the log.
        settings: dict[str, Any] = {"max_tokens": self.max_tokens, "max_retries": 0, "timeout": self._timeout}
        if self._effort is None:
            return settings
        if self.provider.maker == "openai":  # Sent as it is, since a compatible server may have any model.
            return settings | {"openai_reasoning_effort": self._effort}
        if not (client.profile.get("supports_thinking") or client.profile.get("thinking_always_enabled")):
            raise BadInput(f"{self.name} is not known to reason, so --effort would do nothing. Leave it out.")
        if self.provider.maker == "anthropic" and not client.profile.get(
            "anthropic_supports_adaptive_thinking"
        ):
            from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP

            # The client would quietly shrink the budget, so that high thinks less than low.
            budget = {str(level): n for level, n in ANTHROPIC_THINKING_BUDGET_MAP.items()}.get(
                self._effort, 0
            )
            if self.max_tokens < budget + 1024:
                raise BadInput(
                    f"--effort {self._effort} needs --max-tokens {budget + 1024} or more with {self.name}."
                )
        return settings | {"thinking": self._effort != "none" and self._effort}

    async def _send(self, client: "Client", settings: Any, request: ChatRequest) -> Reply:
        from pydantic_ai import BinaryImage, ModelRequest, UserPromptPart
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.output import OutputObjectDefinition

        content = [
            p if isinstance(p, str) else BinaryImage(p.jpeg, media_type="image/jpeg") for p in request.parts
        ]
        output = ModelRequestParameters()
        if self._structured and client.profile.get("supports_json_schema_output"):
            schema = OutputObjectDefinition(request.form.schema, name="answer", strict=True)
            output = ModelRequestParameters(output_mode="native", output_object=schema)
        try:
            async with asyncio.timeout(self._timeout):
                response = await model_request(
                    client,
                    [ModelRequest([UserPromptPart(content)])],
                    model_settings=settings,
                    model_request_parameters=output,
                )
        except Exception as error:  # A server's junk can surface as any error of the SDK that parses it.
            raise from_sdk_error(error, self.endpoint, self._timeout) from None
        return self._reply(response)

    def _reply(self, response: "ModelResponse") -> Reply:
        used, text = response.usage, response.text or ""
        usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
        problem = None if text.strip() else "the model gave an empty reply"
        if response.finish_reason == "length":
            problem = (
                f"the reply was cut off at {self.max_tokens} tokens; raise --max-tokens or lower --effort"
            )
        elif response.finish_reason == "content_filter":
            problem = "the model refused to answer"
            text = text or str((response.provider_details or {}).get("refusal") or "")
        elif response.finish_reason != "stop" and (
            ending := (response.provider_details or {}).get("finish_reason")
        ):
            problem = problem if str(ending).startswith("eos") else f"the reply was broken off ({ending})"
        return Reply(
            self.endpoint.redacted(text), usage if any(usage) else None, problem, response.model_name
        )
