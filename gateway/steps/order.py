"""What a client asked for, read once and ready to be fitted to any route."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import blake2s
from typing import TypeVar

from msgspec import Struct, field

from accounts.callers import Caller
from accounts.database import DatabaseUnavailable
from accounts.keyring import keyring
from gateway.steps import crowded
from gateway.steps.sandbox import Allowance
from protocols import translation
from protocols.failure import Failure, invalid
from protocols.fit.fitting import Fitting
from protocols.fit.headers import BETAS, fit_headers, flags_of
from protocols.losses import Policy
from protocols.parts import Reasoning, Text
from protocols.protocol import Protocol
from protocols.registry import PROTOCOLS
from protocols.request import Request
from protocols.seals import Seals, kept_ids, last_issuer, unseal
from protocols.wire import Json, has_more_values
from routing import kept
from routing.catalog import Route
from routing.planner import Wishes

T = TypeVar("T")

SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "x-session-id", "x-session-affinity")
_STATE_REJECTED = re.compile(
    r"signature|encrypted.content|thinking.{1,9}block|redacted_thinking"
    r"|reasoning.(content|item)|item .{1,80} not found|of type .reasoning",
    re.I,
)


class Order(Struct):
    caller: Caller
    client: Protocol
    headers: Mapping[str, str]
    body: Json = {}
    model: str = ""  # Gemini names these two in its path
    stream: bool = False
    counting: bool = False
    # What a provider has refused once, and so is left out when the request is sent again.
    state_rejected: bool = False
    rejected_betas: set[str] = set()
    _kept: dict[str, str | None] = {}
    _unused: Request | None = None
    _crowded: bool = False
    _judge: Allowance = field(default_factory=Allowance)

    @property
    def seals(self) -> Seals:
        return Seals(keyring(), self.caller.tenant_id)

    async def read(self, body: Json) -> Request:
        """The result is for looking at, until the first fitting uses it up."""
        self.body = body
        self._crowded = has_more_values(body, crowded.VALUES)
        request = self._unused = await self.work(lambda: translation.read(self.client, body, self.counting))
        self.model, self.stream = self.model or request.model, (self.stream or request.stream) and not self.counting
        request.stream = self.stream
        if ids := kept_ids(request):
            self._kept = dict.fromkeys(ids)
            with suppress(DatabaseUnavailable):  # then each is a miss, which is declared
                self._kept.update(await kept.recall(self.caller.tenant_id, ids))
        if ids or Reasoning in request.kinds:
            await self.work(lambda: unseal(request, self.seals, self._kept))
        return request

    async def work(self, step: Callable[[], T]) -> T:
        """For each step that goes through the whole request."""
        return await crowded.aside(step) if self._crowded else step()

    def wishes(self, request: Request) -> Wishes:
        policy = self.caller.loss_policy
        if asked := self.headers.get("x-candor-loss-policy", "").strip().lower():
            if asked not in list(Policy):
                raise invalid("x-candor-loss-policy", f"must be one of {', '.join(Policy)}")
            policy = policy.tightened(Policy(asked))
        return Wishes(
            self.caller, self.client.format, policy, self._conversation(request), last_issuer(request), self.fit
        )

    def fit(self, route: Route) -> Fitting:
        request, self._unused = self._unused, None
        if request is None:
            request = translation.read(self.client, self.body, self.counting)
            request.stream = self.stream
            unseal(request, self.seals, self._kept)
        provider, model = PROTOCOLS[route.format], route.deployment.upstream_model
        fit = translation.fitted(
            request, self.client, provider, model, route.capabilities, route.issuer, self.state_rejected, self._judge
        )
        fit_headers(fit, self.headers, self.rejected_betas)
        return fit

    def concede(self, fit: Fitting, failure: Failure) -> bool:
        """Whether the provider refused something that the next fitting can leave out."""
        unnamed = "invalid beta flag" in failure.message  # Bedrock does not say which
        betas = {flag for flag in flags_of(fit.headers.get(BETAS, "")) if unnamed or flag in failure.message}
        if betas and "beta" in failure.message:
            self.rejected_betas |= betas
        elif fit.sent_state and not self.state_rejected and _STATE_REJECTED.search(failure.message):
            self.state_rejected = True
        else:
            return False
        return True

    def echo(self) -> Json:
        """The request, as its reply repeats it."""
        return self.body

    def _conversation(self, request: Request) -> str:
        """From the client's session header, or else from how the conversation begins."""
        name = next(filter(None, map(self.headers.get, SESSION_HEADERS)), None) or request.settings.cache_key
        if not name:
            first_prompt = next((message.parts for message in request.messages if message.role == "user"), [])
            name = "\n".join([part.text[-2000:] for part in (*request.system, *first_prompt) if type(part) is Text])
        # Keyed, so that a record cannot be used to confirm a guess at a prompt.
        return blake2s(
            f"{self.caller.tenant_id} {name}".encode(), digest_size=12, key=keyring().hashing_key
        ).hexdigest()
