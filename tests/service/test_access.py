"""Every request here goes to a daemon that the test started, on loopback."""

import ssl
import stat

import psutil
import pytest
from websockets.exceptions import InvalidStatus

from evlive.service import subscribe
from tests.service.harness import Daemon, read_results, self_signed

GUARDED = ["/", "/status", "/metrics", "/openapi.json", "/stream", "/nowhere"]
GUARDED += [f"/cameras/cam0/{leaf}" for leaf in ("result", "surface.png", "settings")]


@pytest.fixture(scope="module")
def exposed(clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    options = ("--loop", "--host", "0.0.0.0", "--set", "max_subscribers=2", "--allow-host", "cam.example")
    with Daemon(clip, *options, XDG_CONFIG_HOME=str(folder)) as daemon:
        daemon.token_file = folder / "evlive" / "token"
        daemon.token = daemon.token_file.read_text().strip()
        yield daemon


def refusal_of(daemon, query="", **options):
    with pytest.raises(InvalidStatus) as refusal:
        daemon.stream(query, **options)
    return refusal.value.response.status_code


def test_it_listens_on_loopback_by_default(daemon):
    listeners = [each for each in daemon.process.net_connections() if each.status == psutil.CONN_LISTEN]
    assert {each.laddr.ip for each in listeners} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "origin", ["https://other.example", "null", "http://127.0.0.1:1", "http://app.example"]
)
def test_a_page_from_another_origin_can_neither_read_nor_change(daemon, origin):
    headers = {"Origin": origin}
    assert refusal_of(daemon, origin=origin) == 403
    assert daemon.http.patch("/cameras/cam0/settings", json={}, headers=headers).status_code == 403
    response = daemon.http.get("/status", headers=headers)
    assert (response.status_code, "--allow-origin" in response.text) == (403, True)


def test_an_allowed_origin_gets_the_stream_and_rest(daemon):
    origin = {"Origin": "https://app.example"}
    preflight = daemon.http.options(
        "/cameras/cam0/settings", headers=origin | {"Access-Control-Request-Method": "PATCH"}
    )
    for response in (preflight, daemon.http.get("/status", headers=origin)):
        assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (
            200,
            origin["Origin"],
        )
    with daemon.stream(origin=origin["Origin"]) as socket:
        assert read_results(socket, 1)


@pytest.mark.parametrize(("host", "status"), [("localhost:1", 200), ("[::1]:1", 200), ("other.example", 403)])
def test_only_the_machines_own_names_are_answered(daemon, host, status):
    assert (
        daemon.http.get("/status", headers={"Host": host, "Origin": f"http://{host}"}).status_code == status
    )


def test_other_pages_cannot_embed_the_surface_or_the_dashboard(daemon):
    assert (
        daemon.http.get("/cameras/cam0/surface.png").headers["Cross-Origin-Resource-Policy"] == "same-origin"
    )
    assert "frame-ancestors 'none'" in daemon.http.get("/").headers["Content-Security-Policy"]


def test_beyond_loopback_a_token_is_made_in_an_owner_only_file(exposed):
    assert stat.S_IMODE(exposed.token_file.stat().st_mode) == 0o600
    assert len(exposed.token) >= 32


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}])
def test_every_route_but_the_probes_needs_the_token(exposed, headers):
    assert {exposed.http.get(path, headers=headers).status_code for path in GUARDED} == {401}
    assert exposed.http.patch("/cameras/cam0/settings", json={}, headers=headers).status_code == 401
    assert refusal_of(exposed, "token=%C3%A9", additional_headers=headers) == 401
    assert exposed.http.get("/healthz").status_code == 200
    assert exposed.http.get("/readyz").status_code in (200, 503)


def test_the_token_works_as_a_header_or_in_the_address_and_is_never_shown(exposed):
    status = exposed.http.get(
        "/status", headers={"Authorization": f"Bearer {exposed.token}", "Host": "cam.example"}
    )
    with exposed.stream(f"token={exposed.token}") as socket:
        assert read_results(socket, 1)
    assert refusal_of(exposed, f"token={exposed.token}&camera=none") == 404
    assert status.status_code == 200
    assert exposed.token not in status.text + exposed.log()


def test_subscribers_beyond_the_limit_are_refused(exposed):
    query = f"token={exposed.token}"
    with exposed.stream(query), exposed.stream(query):
        assert refusal_of(exposed, query) == 503


def test_tls_is_a_pair_of_options(clip, tmp_path):
    certificate, key = self_signed(tmp_path)
    with Daemon(clip, "--loop", "--tls-cert", certificate, "--tls-key", key, EVLIVE_TOKEN="0123") as daemon:
        trust = ssl.create_default_context(cafile=certificate)
        assert daemon.url.startswith("https:")
        assert next(iter(subscribe(daemon.url, token="0123", tls=trust))).camera == "cam0"
        assert daemon.http.get("/status").status_code == 401
