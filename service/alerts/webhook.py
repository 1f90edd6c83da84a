"""Posts alerts to an address of the user's."""

import asyncio
import logging
import ssl
from http import HTTPStatus

import httpx

from ..messages import VERSION

logger = logging.getLogger(__name__)
logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each address, with the secret in it

TIMEOUT_S = 5.0
RETRY_PAUSES_S = (1.0, 4.0, 16.0)
MAX_WAITING = 100
_WORTH_A_RETRY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class Webhook:
    """Each alert is posted at once, whatever has become of those before it.

    While `MAX_WAITING` are unanswered or waiting for a retry, newer ones are lost.
    """

    def __init__(self, address: str, rule: str) -> None:
        self._address, self._rule = address, rule
        self._waiting = 0
        self._complaint: str | None = None
        self._client = httpx.AsyncClient(
            headers={"Content-Type": "application/json", "User-Agent": f"evlive/{VERSION}"},
            verify=ssl.create_default_context(),
            timeout=None,  # httpx times each read, which a server that drips its answer would never exceed
            trust_env=False,  # a proxy for the internet would not reach a local hub, and would see the secret
        )

    async def post(self, body: bytes) -> bool:
        """False, and a line in the log, if it was not taken."""
        problem = await self._keep_trying(body) if self._waiting < MAX_WAITING else "has too many waiting"
        if problem and problem != self._complaint:
            logger.warning("the webhook of alerts.%s %s; an alert did not reach it", self._rule, problem)
        self._complaint = problem
        return problem is None

    async def _keep_trying(self, body: bytes) -> str | None:
        self._waiting += 1
        try:
            for pause_s in (0, *RETRY_PAUSES_S):
                await asyncio.sleep(pause_s)
                try:
                    status = await asyncio.wait_for(self._send(body), TIMEOUT_S)
                except asyncio.TimeoutError:
                    problem = f"did not answer within {TIMEOUT_S:g} s"
                except (httpx.HTTPError, OSError, ValueError) as error:  # their text may quote the address
                    is_distrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
                    problem = (
                        "is not trusted" if is_distrusted else f"cannot be reached ({type(error).__name__})"
                    )
                else:
                    if httpx.codes.is_success(status):
                        return None
                    problem = f"answered HTTP {status}"
                    if not (httpx.codes.is_server_error(status) or status in _WORTH_A_RETRY):
                        break
            return problem
        finally:
            self._waiting -= 1

    async def _send(self, body: bytes) -> int:
        async with self._client.stream(
            "POST", self._address, content=body
        ) as response:  # its body is not read
            return response.status_code
