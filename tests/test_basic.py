"""`basic` on long attempts, with its loop run straight against a stand-in."""

import json
import os
import subprocess
import sys

import pytest
from PIL import Image

from providers import MODELS, WRITERS, Raw, Say
from roboproctor.exam.agents.harnesses import basic_loop
from scripted import AgentProvider, Call

pytestmark = pytest.mark.extensions

PNG = "iVBORw0KGgo"


def loop(folder, wire, script):
    with AgentProvider(script) as server:
        name = "openai-responses" if wire == "openai" else wire
        model = "mine" if wire == "openai-chat" else MODELS[wire]  # OpenAI's own take no tools there.
        done = subprocess.run(
            [sys.executable, "-P", basic_loop.__file__, name, model, "Do it."],
            env=os.environ | {"MODEL_URL": server.url(wire), "MODEL_KEY": "dummy"},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=120,
        )
    return done, [json.dumps(heard.body) for heard in server.heard]


@pytest.mark.parametrize("wire", MODELS)
def test_it_outlasts_a_cap_on_pictures_and_a_full_context_and_keeps_its_brief(tmp_path, wire):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    (tmp_path / "TASK.md").write_text("The brief.")
    turns = [Call("shell", {"command": "cat TASK.md"}), *[Call("view_image", {"path": "a.png"})] * 25]
    turns += [Call("shell", {"command": f"seq {number}000 {number}999"}) for number in range(1, 15)]

    def script(heard):
        if len(json.dumps(heard.body)) > 25_000:
            return Raw(400, "prompt is too long")
        return turns.pop(0) if turns else Say("All done.")

    done, requests = loop(tmp_path, wire, script)
    assert done.returncode == 0 and done.stdout.endswith("All done.\n"), done.stderr
    assert max(request.count(PNG) for request in requests) == 19
    assert all("The brief." in request for request in requests[1:]) and "14999" in requests[-1]


def test_it_retries_errors_inside_a_success_and_gives_up_on_a_refusal_that_nothing_cures(tmp_path):
    replies = [Raw(200, {"error": {"code": 502}}), Raw(200, WRITERS["openai-chat"](Say("Half", "error")))]
    replies += [Call("shell", {"command": "true"})] * 9
    done, requests = loop(
        tmp_path, "openai-chat", lambda heard: replies.pop(0) if replies else Raw(400, "No")
    )
    assert done.returncode == 1 and 12 < len(requests) < 20
