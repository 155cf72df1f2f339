"""`play --mcp`, through the official client."""

import asyncio
import base64
import io
import json
import os

import numpy as np
from mcp import Client, StdioServerParameters
from PIL import Image

import roboproctor
from support import COMMAND, PUCK_FILE


def connected(out, *flags):
    arguments = [*COMMAND[1:], "play", str(PUCK_FILE), "--mcp", "-o", str(out), *flags]
    return Client(StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ)))


def test_a_task_is_passed_from_pictures(tmp_path):
    async def sit():
        async with connected(tmp_path) as client:
            tools = [tool.name for tool in (await client.list_tools()).tools]
            assert tools == ["brief", "spec", "observe", "locate", "act", "kinematics", "finish"]
            assert not (tmp_path / "run.json").exists()
            assert "Push the red puck" in (await client.call_tool("brief")).content[0].text

            picture = (await client.call_tool("observe")).content[-1]
            red, green, _ = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture.data)))).astype(int).T
            pixel = np.argwhere(green > red + 100).mean(axis=0).round().tolist()
            located = await client.call_tool("locate", {"camera": "top", "pixels": [pixel]})
            ((x, y, _),) = json.loads(located.content[0].text)["points"]

            refused = await client.call_tool("act", {"rows": [[0]]})
            assert refused.is_error and "2 numbers" in refused.content[0].text
            await client.call_tool("act", {"rows": [[0, y]], "repeat": 40})
            await client.call_tool("act", {"rows": np.linspace([0, y], [x - 0.04, y], 60).tolist()})
            await client.call_tool("finish", {"claim": "done"})
            assert "over" in (await client.call_tool("spec")).content[0].text

    asyncio.run(sit())
    (row,) = roboproctor.export(tmp_path)
    assert (row["outcome"], row["claim"], row["harness"]) == ("passed", "done", "mcp")


def test_switches_add_tools_and_hanging_up_ends_the_attempt(tmp_path):
    async def sit():
        async with connected(tmp_path, "--setting", "privileged", "--name", "ide") as client:
            assert "puck" in json.loads((await client.call_tool("state")).content[0].text)["bodies"]
            handle = json.loads((await client.call_tool("save")).content[0].text)
            assert not (await client.call_tool("load", handle)).is_error

    asyncio.run(sit())
    (row,) = roboproctor.export(tmp_path)
    assert (row["agent"], row["outcome"], row["ended_by"]) == ("ide", "failed", "exit")
