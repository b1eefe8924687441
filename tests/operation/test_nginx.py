"""The manual's nginx configuration, with real TLS."""

import json
import ssl
import subprocess

import httpx
import pytest
from websockets.sync.client import connect

from tests import servers
from tests.calls import KEY, configuration, request
from tests.operation.admin import first_password, log_in
from tests.operation.pages import example
from tests.operation.test_lifetime import slow_stream


@pytest.fixture(scope="module")
def front(tmp_path_factory, running_provider):
    nginx, folder, port = (
        servers.program("nginx", "/usr/sbin/nginx"),
        tmp_path_factory.mktemp("nginx"),
        servers.free_port(),
    )
    certify = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
    subprocess.run(["openssl", *certify.split(), "-addext", "subjectAltName=DNS:localhost"], cwd=folder, check=True)
    url, tls = f"https://localhost:{port}", ssl.create_default_context(cafile=folder / "cert.pem")
    with servers.serve(configuration(running_provider.url), env={"CANDOR_PUBLIC_URL": url}) as gateway:
        site = example("operation.md", "nginx", "proxy_pass").replace("http://127.0.0.1:8000", gateway.url)
        site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/candor", str(folder))
        paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "conf").write_text(f"daemon off; pid pid; error_log stderr; events {{}} http {{ {paths} {site} }}")
        with (
            servers.running([nginx, "-p", folder, "-c", "conf"], folder / "log", env={}),
            httpx.Client(base_url=url, verify=tls, trust_env=False, timeout=30) as http,
        ):
            servers.eventually(lambda: servers.listening(port))
            yield gateway, http, tls


def test_djangos_deployment_check_is_clean(front):
    done = front[0].run("check", "--deploy", "--fail-level", "WARNING")
    assert done.returncode == 0, done.stderr


def test_a_stream_is_not_held_back_and_a_large_body_passes(front, provider):
    provider.script(slow_stream(60))
    path, body = request("chat", stream=True, text="word " * 500_000)
    with front[1].stream("POST", path, json=body, headers={"x-api-key": KEY}) as response:
        assert next(response.iter_lines()).startswith("data: {")
    servers.eventually(lambda: provider.last.hung_up)


def test_the_admin_logs_in_with_secure_cookies(front):
    gateway, http, _ = front
    response = log_in(http, "admin", first_password(gateway), origin=str(http.base_url))
    assert response.is_redirect
    assert all(cookie.secure for cookie in http.cookies.jar)
    assert "max-age" in http.get("/admin/").raise_for_status().headers["strict-transport-security"]


def test_a_websocket_gets_through(front, provider):
    _, http, tls = front
    address = f"wss://localhost:{http.base_url.port}/v1/responses"
    with connect(address, ssl=tls, proxy=None, additional_headers={"authorization": f"Bearer {KEY}"}) as socket:
        socket.send(json.dumps({"type": "response.create", "model": "chat", "input": "Hello"}))
        assert json.loads(socket.recv(30))["type"] == "response.created"


def test_the_admin_under_another_name_says_which_to_use(front):
    gateway = front[0]
    response = httpx.get(f"{gateway.url}/admin/", trust_env=False, timeout=30)
    assert (response.status_code, "CANDOR_PUBLIC_URL" in response.text) == (400, True)
    assert "Traceback" not in gateway.output()
