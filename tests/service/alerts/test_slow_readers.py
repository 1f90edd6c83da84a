"""Results go stale for a slow reader, and changes do not."""

import json
import threading
from itertools import islice
from types import SimpleNamespace

from websockets.sync.server import serve

from evlive.service import subscribe
from evlive.service.outputs.subscribers import MAX_QUEUED_CHANGES, Outgoing, Subscriber


def test_a_stalled_subscriber_loses_results_but_keeps_its_last_changes_in_order():
    written, connection = [], SimpleNamespace(has_room=lambda: False)
    subscriber = Subscriber(connection, ["cam0"], None, imu=False, changes=True)
    for second in range(MAX_QUEUED_CHANGES + 3):
        subscriber.send(Outgoing(second, b"result"))
        subscriber.send(Outgoing(second, b"%d" % second, is_change=True))
    connection.has_room, connection.write = lambda: True, written.append
    subscriber.flush()
    gap, *changes, result, last = written
    assert (json.loads(gap[2:])["lost"], result) == (MAX_QUEUED_CHANGES + 2 + 2, b"result")
    assert list(map(int, [*changes, last])) == list(range(2, MAX_QUEUED_CHANGES + 3))


def test_the_client_gives_changes_of_any_type_and_age():
    def send(socket):
        for hour, kind in enumerate(["alert", "of_a_later_release"]):
            socket.send(json.dumps({"type": "unknown"}))
            socket.send(
                json.dumps({"type": kind, "camera": "cam0", "unix_us": hour * 3_600_000_000, "size": 3})
            )
        list(socket)

    with serve(send, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        first, second = islice(subscribe(f"127.0.0.1:{server.socket.getsockname()[1]}", changes=True), 2)
    assert (first.type, second.type, second.size) == ("alert", "of_a_later_release", 3)
