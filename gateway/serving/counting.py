"""Token counts: the provider's, or else a declared estimate."""

import asyncio
from contextlib import suppress

from gateway.exchange import Exchange
from gateway.steps.attempts import new_attempt
from protocols import estimate
from protocols.failure import Failure
from protocols.fit.fitting import Fitting
from protocols.fit.rejections import written
from protocols.translation import MALFORMED
from protocols.wire import Json, decode, encode
from routing.catalog import Route

DEADLINE_SECONDS = 15


class Counting(Exchange):
    operation = "count"

    async def serve(self, body: Json) -> Json:
        request = await self.order.read(body)
        route, fit = await self.order.work(lambda: self.plan(request).first())
        await self.tab.open_free()
        self.losses = fit.losses
        tokens = await self._providers_count(route, fit)
        if tokens is None:
            tokens = estimate.input_tokens(fit.request)
            self.losses.add("input_tokens", "approximated", "the provider gave no count, so this is an estimate")
        return self.order.client.write_count(tokens)

    async def _providers_count(self, route: Route, fit: Fitting) -> int | None:
        provider, model = fit.provider, fit.target.model
        if provider.count_request is None:
            return None
        body = encode(provider.count_request(await self.order.work(lambda: written(fit)), model))
        headers = provider.headers(route.api_key or "") | fit.headers
        attempt = new_attempt(self.record.model, route, self.arrived)
        self.record.details.attempts.append(attempt)
        with suppress(Failure, TimeoutError, *MALFORMED):
            async with asyncio.timeout(DEADLINE_SECONDS):
                with await self.process.upstream.send(route, provider.path(model, "count"), headers, body) as response:
                    attempt.status, attempt.upstream_request_id = response.status, response.request_id
                    counted = decode(await response.read_all())
            return int(counted.get("input_tokens") or counted.get("inputTokens") or counted["totalTokens"])
        return None
