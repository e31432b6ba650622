"""Against a server on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import POINTMAZE, finish, start, train_tiny

from transitive_rl.datasets.ogbench import download
from transitive_rl.datasets.ogbench.download import Downloader
from transitive_rl.envs.ogbench.catalog import find_task
from transitive_rl.errors import UserError

TASK = find_task("pointmaze-medium-navigate")
WHOLE = POINTMAZE.read_bytes()


class Mirror(BaseHTTPRequestHandler):
    """The first part of the path says how it behaves."""

    def do_GET(self):
        behaviour = self.path.split("/")[1]
        self.server.requests.append(self.path)
        if behaviour == "flaky":
            behaviour = ["cut", "busy", "good"][min(self.server.requests.count(self.path), 3) - 1]
        if behaviour in ("missing", "busy") or "-003" in self.path:
            return self.send_error(503 if behaviour == "busy" else 404)
        body = {"page": b"<html>", "corrupt": WHOLE[:90_000] + b"oops" + WHOLE[90_004:]}.get(behaviour, WHOLE)
        self.send_response(200)
        if behaviour != "unannounced":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:5000] if behaviour in ("cut", "unannounced", "stall") else body)
        if behaviour == "stall":
            self.server.closing.wait(20)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.closing = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.closing.set()
        server.shutdown()


def leftovers(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lock")


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ("cut", "cut off"),
        ("unannounced", "not a whole dataset"),
        ("corrupt", "not a whole dataset"),
        ("page", "not a whole dataset"),
        ("stall", "timed out"),
        ("missing", "HTTP 404"),
    ],
)
def test_a_bad_mirror_leaves_no_file_and_the_next_one_is_tried(behaviour, cause, server, tmp_path):
    mirrors = [f"{server.url}/{behaviour}"]
    with pytest.raises(UserError, match=rf"{cause}.*\n.*data\.mirrors.*data\.path.*generate"):
        Downloader(tmp_path, mirrors, timeout=1, attempts=1).standard_set(TASK)
    assert leftovers(tmp_path) == []
    path = Downloader(tmp_path, [*mirrors, f"{server.url}/good/"], timeout=1, attempts=1).standard_set(TASK)
    assert path.read_bytes() == WHOLE and len(leftovers(tmp_path)) == 2


def test_retries_replace_a_truncated_file(server, tmp_path):
    (tmp_path / POINTMAZE.name).write_bytes(WHOLE[:100])
    assert Downloader(tmp_path, [f"{server.url}/flaky"]).standard_set(TASK).read_bytes() == WHOLE


def test_a_file_that_is_there_needs_no_network(server, tmp_path):
    (tmp_path / POINTMAZE.name).write_bytes(WHOLE)
    Downloader(tmp_path, [f"{server.url}/good"]).standard_set(TASK)
    assert server.requests == []


def test_eight_jobs_download_once(server, tmp_path):
    jobs = [
        start("trl-data", "fetch", TASK.dataset, "--dir", tmp_path, "--mirror", f"{server.url}/good") for _ in range(8)
    ]
    assert [finish(job)[0] for job in jobs] == [0] * 8
    assert len(server.requests) == 2 and (tmp_path / POINTMAZE.name).read_bytes() == WHOLE


def test_a_shard_folder_is_fetched_by_number(server, tmp_path, monkeypatch, capsys):
    downloader = Downloader(tmp_path, [f"{server.url}/good"])
    monkeypatch.setattr(download, "LARGE_SET_ROWS", 20_000)
    assert len(leftovers(downloader.large_set(TASK))) == 4
    assert server.requests[0] == "/good/pointmaze-medium-navigate-100m-v0/pointmaze-medium-navigate-v0-000.npz"
    monkeypatch.setattr(download, "LARGE_SET_ROWS", 50_000)
    assert len(leftovers(downloader.large_set(TASK))) == 6 and "only 3 shards" in capsys.readouterr().err
    with pytest.raises(UserError, match="HTTP 503"):  # A host that is down does not end the set early.
        Downloader(tmp_path, [f"{server.url}/busy", f"{server.url}/missing"], attempts=1).large_set(TASK)


def test_training_fetches_on_first_need(server, tmp_path):
    settings = ["data.path=null", "data.source=standard", f"data.dir={tmp_path}", f"data.mirrors=['{server.url}/good']"]
    assert train_tiny(tmp_path / "run", *settings).read_summary()["dataset"]["path"] == str(tmp_path / POINTMAZE.name)
