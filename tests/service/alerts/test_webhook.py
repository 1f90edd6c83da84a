import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from evlive.service.alerts import webhook
from tests.drivers.cameras.rig import free_port
from tests.service.alerts.hook import hook


def post(address, times=1):
    async def all_at_once():
        sender = webhook.Webhook(address, "fell")
        return await asyncio.gather(*(sender.post(b"{}") for _ in range(times)))

    with ThreadPoolExecutor(1) as thread:  # a browser test may hold this thread's event loop
        return thread.submit(asyncio.run, all_at_once()).result()


@pytest.fixture(autouse=True)
def _hurry_and_check_the_log(monkeypatch, caplog):
    monkeypatch.setattr(webhook, "RETRY_PAUSES_S", (0, 0, 0))
    caplog.set_level(logging.INFO)
    yield
    assert not any("sesame" in record.getMessage() for record in caplog.get_records("call"))


@pytest.mark.parametrize(
    ("path", "tries", "is_sent"),
    [
        ("/204", 1, True),
        ("/503/429/200", 3, True),
        ("/500", 4, False),
        ("/404", 1, False),
        ("/307", 1, False),
    ],
)
def test_only_a_passing_fault_is_retried_and_no_redirect_is_followed(caplog, path, tries, is_sent):
    with hook() as (address, posted):
        assert post(f"{address.replace('//', '//me:sesame@')}{path}?key=sesame") == [is_sent]
    assert {each: len(bodies) for each, bodies in posted.items()} == {path: tries}
    headers = posted[path][0][1]
    assert (headers["Content-Type"], headers["Authorization"]) == ("application/json", "Basic bWU6c2VzYW1l")
    assert (f"alerts.fell answered HTTP {path[1:]}" in caplog.text) != is_sent


def test_a_stalled_webhook_is_given_up_and_only_so_many_alerts_wait_for_it(monkeypatch, caplog):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 0.2)
    monkeypatch.setattr(webhook, "MAX_WAITING", 2)
    with hook() as (address, posted):
        assert post(f"{address}/stall?key=sesame", times=20) == [False] * 20
    assert 0 < len(posted["/stall"]) <= 2 * 4
    assert ["too many" in caplog.messages[0], "did not answer" in caplog.messages[1]] == [True, True]


def test_an_absent_server_is_named_by_its_rule(caplog):
    assert post(f"http://127.0.0.1:{free_port()}/sesame") == [False]
    assert "alerts.fell cannot be reached" in caplog.text
