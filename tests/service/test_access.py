"""Every request here goes to a daemon that the test started, on loopback."""

import ssl
import stat
import subprocess

import psutil
import pytest
from websockets.exceptions import InvalidStatus

from evlive.service import subscribe
from evlive.service.settings import ServerSettings
from evlive.service.web.token import find_token
from tests.service.harness import UPGRADE, Daemon, environment, patched, read_results, self_signed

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


def test_the_token_works_beside_a_proxys_own_login(exposed):
    for login in ("Basic bWU6c2VzYW1l", "Bearer the-proxys"):
        headers = {"Authorization": login}
        assert (
            exposed.http.get("/status", headers=headers | {"Evlive-Token": exposed.token}).status_code == 200
        )
        assert exposed.http.get(f"/status?token={exposed.token}", headers=headers).status_code == 200
        assert exposed.http.get("/status", headers=headers | {"Evlive-Token": "wrong"}).status_code == 401
    assert next(iter(subscribe(f"me:sesame@127.0.0.1:{exposed.port}", token=exposed.token))).camera == "cam0"


def test_a_final_slash_causes_no_redirect_out_of_a_proxys_prefix(daemon):
    for path in ("/status/", "/healthz/", "/cameras/cam0/settings/"):
        assert daemon.http.get(path).status_code == 200


def test_a_proxy_that_drops_the_upgrade_is_named(daemon):
    headers = dict(line.split(": ") for line in UPGRADE.splitlines() if line.startswith("Sec-"))
    assert "proxy" in daemon.http.get("/stream", headers=headers).json()["detail"]
    assert "evlive watch" in daemon.http.get("/stream").json()["detail"]


def test_a_full_disk_leaves_no_token_file(clip, tmp_path):
    full_disk = patched("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))")
    command = [*full_disk, "serve", clip, "--port=0", "--token-file", tmp_path / "token"]
    outcome = subprocess.run(
        command, capture_output=True, text=True, env={"PYTHONDONTWRITEBYTECODE": "1"} | environment()
    )
    assert (outcome.returncode, "cannot keep an access token" in outcome.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_an_empty_token_file_gets_a_token_that_is_then_kept(tmp_path):
    (path := tmp_path / "token").touch()
    tokens = {find_token(ServerSettings(token_file=path), needed=True) for _ in range(2)}
    assert tokens == {path.read_text().strip()}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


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
