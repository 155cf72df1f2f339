"""The socket: whatever arrives gets a clear refusal, runs no physics, and leaves the session usable."""

import json
import pickle
import socket
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from local import LocalRobot
from roboproctor.client import robot
from roboproctor.client.robot import LENGTHS, Refused, pack, receive, unpack
from roboproctor.exam.session import server
from support import PUCK, eventually


@pytest.fixture(scope="module")
def hosted():
    local = LocalRobot(PUCK, setting="standard+resets")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "robot.sock")
        served = server.Server(local.session, path, Path(folder, "calls").open("w"))  # noqa: SIM115
        yield SimpleNamespace(path=path, session=local.session, digest=local.timeline.digest())
        served.close_log()


def dial(hosted):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(20)
    connection.connect(str(hosted.path))
    return connection


def framed(text, blob=b""):
    return LENGTHS.pack(len(text), len(blob)) + text + blob


def assert_untouched(hosted):
    with robot.connect(hosted.path) as r:
        assert r.observe(cameras=[])["step"] == 0
    assert (hosted.session.timeline.digest(), hosted.session.fault) == (hosted.digest, None)


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ([[0, 0, 0]], r"2 numbers \(x, y\), but their shape is \(1, 3\)"),
        ([0, 0], "put a single row inside a list"),
        ([], "shape"),
        ([[[0, 0]]], "shape"),
        ([[0, 0], [0]], "equally long"),
        ([["0", "1"]], "numbers"),
        ([[1j, 0]], "numbers"),
        (None, "numbers"),
        ([[0, 0], [0, float("nan")]], "row 1 has nan for y"),
        ([[float("inf"), 0]], "finite"),
        (np.zeros((10_001, 2)), "limit of 10000"),
        (np.zeros((600_000, 2)), "too large"),
    ],
)
def test_bad_rows(hosted, rows, says):
    with robot.connect(hosted.path) as r:
        with pytest.raises(Refused, match=says):
            r.act(rows)
        assert r.spec()["step"] == 0
    assert_untouched(hosted)


@pytest.mark.parametrize(
    ("message", "says"),
    [
        (framed(b"{not json"), "not valid JSON"),
        (framed(b"\xff\xfe\x00"), "not valid JSON"),
        (framed(b"[" * 100_000), "not valid JSON"),
        (framed(pickle.dumps({"verb": "spec"})), "not valid JSON"),
        (framed(b"[]"), "verb is one of"),
        (pack({"verb": "settle"}), "verb is one of"),
        (pack({"verb": "state"}), "needs the switch 'state'"),
        (pack({"verb": "verdict"}), "needs the switch 'verdict'"),
        (pack({"verb": "act", "rows": [[True, 0]]}), "2 numbers"),
        (pack({"verb": "act", "rows": [[10**400, 0]]}), "too large for a float"),
        (pack({"verb": "act", "rows": [[0, 0]], "at": 10**9}), "at must be"),
        (pack({"verb": "act", "self": 1}), "takes only"),
        (pack({"verb": "act", "rows": {"$array": "object", "shape": [1, 2], "offset": 0}}), "dtype"),
        (pack({"verb": "act", "rows": {"$array": "float64", "shape": [9, 2], "offset": 0}}), "not valid"),
        (pack({"verb": "observe", "cameras": ["spy"]}), "names from: top"),
        (pack({"verb": "observe", "size": 100_000}), "from 16 to 1024"),
        (pack({"verb": "load", "handle": 7}), "that save returned"),
        (pack({"verb": "finish", "claim": "x" * 2000}), "at most 1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_messages_leave_even_the_connection_usable(hosted, message, says):
    with dial(hosted) as connection:
        connection.sendall(message)
        assert says in receive(connection)["refused"]
        connection.sendall(pack({"verb": "spec"}))
        assert receive(connection)["control_hz"] == 50
    assert_untouched(hosted)


def test_an_oversized_message_is_refused_before_it_arrives(hosted):
    with dial(hosted) as connection:
        connection.sendall(LENGTHS.pack(2**32 - 1, 2**32 - 1))
        assert "too large" in receive(connection)["refused"]
    assert_untouched(hosted)


@pytest.mark.parametrize("kept", [3, 20, -1])
@pytest.mark.parametrize("stalls", [False, True])
def test_a_cut_off_message(hosted, monkeypatch, kept, stalls):
    monkeypatch.setattr(server, "PATIENCE", 0.3)
    with dial(hosted) as connection:
        connection.sendall(pack({"verb": "act", "rows": np.full((5, 2), 0.3)})[:kept])
        assert_untouched(hosted)  # Other connections are served meanwhile.
        if not stalls:
            connection.shutdown(socket.SHUT_WR)
        assert "cut off" in receive(connection)["refused"]
    assert_untouched(hosted)


def test_connections_are_limited_and_come_free_again(hosted):
    def served(r):
        try:
            return bool(r.spec())
        except Refused as refusal:
            assert "32 connections are open" in str(refusal)
            return False

    many = [robot.connect(hosted.path) for _ in range(server.MAX_CONNECTIONS + 1)]
    assert not all(map(served, many))
    for r in many[:-1]:
        r.close()
    eventually(lambda: served(many[-1]))
    many[-1].close()


anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(), max_size=5)
    | arrays.arrays(st.sampled_from(robot.DTYPES), arrays.array_shapes(min_dims=0, max_dims=3, min_side=0)),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["$array", "shape", "offset", "verb"]), inner)
    ),
    max_leaves=6,
)
ARGUMENTS = {
    "act": ["rows", "at", "wait"],
    "observe": ["cameras", "depth", "size"],
    "load": ["handle", "verb"],
}


@pytest.mark.parametrize("verb", ARGUMENTS)
@given(st.data())
def test_no_argument_can_cause_a_fault_of_ours(hosted, verb, data):
    arguments = data.draw(st.dictionaries(st.sampled_from(ARGUMENTS[verb]), anything))
    with dial(hosted) as connection:
        connection.sendall(pack({"verb": verb} | arguments))
        assert not receive(connection).get("ended")
        connection.sendall(pack({"verb": "reset"}))
        receive(connection)
    assert_untouched(hosted)


@given(st.binary(max_size=40), st.binary(max_size=16))
def test_no_bytes_can_cause_a_fault_of_ours(hosted, text, blob):
    with dial(hosted) as connection:
        connection.sendall(framed(text, blob))
        assert "refused" in receive(connection)
    assert_untouched(hosted)


@given(st.lists(arrays.arrays(st.sampled_from(robot.DTYPES), arrays.array_shapes(min_side=0)), max_size=3))
def test_arrays_cross_the_wire_unchanged(sent):
    message = pack({"arrays": [array.T for array in sent]})
    length, _ = LENGTHS.unpack(message[: LENGTHS.size])
    text, blob = message[LENGTHS.size :][:length], message[LENGTHS.size + length :]
    assert json.loads(text)
    for ours, theirs in zip(sent, unpack(text, blob)["arrays"], strict=True):
        np.testing.assert_array_equal(ours.T, theirs, strict=True)
