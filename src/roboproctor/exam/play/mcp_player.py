"""Serve the robot over MCP on standard input and output, for a desktop or IDE agent."""

import io
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import wraps
from typing import Any, NamedTuple

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from PIL.Image import fromarray

from roboproctor import __version__
from roboproctor.client import robot
from roboproctor.errors import BadInput, HostError
from roboproctor.exam.attempt.agent import AttemptContext, RunningAgent
from roboproctor.exam.attempt.attempt import BRIEF
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.play.player import Player, RunningPlayer
from roboproctor.exam.session.arguments import MAX_ROWS
from roboproctor.exam.session.session import VERBS
from roboproctor.exam.session.settings import Setting

INSTRUCTIONS = "These tools drive a simulated robot through one attempt at one task. Call `brief` first."
PREFACE = (
    "You are connected by MCP. Where this brief speaks of Python or the shell, use the tools of "
    "the same names; `locate` takes the place of depth arrays and `robot.points`.\n\n"
)


class _StartedAttempt(NamedTuple):
    player: RunningPlayer
    robot: robot.Robot
    brief: str


class McpPlayer(Player):
    """A player that drives the robot through MCP tools.

    The attempt begins at the first tool call, since a desktop app starts its servers long before use.
    """

    def __init__(self, name: str, setting: Setting) -> None:
        super().__init__(name)
        self.record_fields = {"harness": "mcp"}
        self._setting = setting
        self._started: Future[_StartedAttempt] = Future()
        self._record: Future[Record] | None = None
        self._starting = threading.Lock()

    def start(self, context: AttemptContext) -> RunningAgent:
        player, brief = RunningPlayer(), (context.workspace / BRIEF).read_text("utf-8")
        self._started.set_result(_StartedAttempt(player, robot.connect(context.socket), brief))
        return player

    def serve(self, play: Callable[[], Record]) -> Record | None:
        """Answer the client until it hangs up.

        Args:
            play: Carries out the attempt with this player, and stores it.

        Returns:
            The attempt's record, or None if the client never called a tool.
        """
        server = MCPServer("roboproctor", instructions=INSTRUCTIONS, version=__version__, log_level="ERROR")
        for tool in (
            self.brief,
            self.spec,
            self.observe,
            self.locate,
            self.act,
            self.kinematics,
            self.state,
            self.reset,
            self.save,
            self.load,
            self.verdict,
            self.finish,
        ):
            if VERBS.get(tool.__name__) in (None, *self._setting.allowed):
                server.tool(structured_output=False)(_as_tool(tool))
        with ThreadPoolExecutor(1) as self._pool:
            self._play = play
            try:
                server.run("stdio")
            except KeyboardInterrupt:
                pass  # As good as hanging up.
            finally:
                self._started.add_done_callback(lambda started: started.result().player.leave())
        return self._record.result() if self._record else None

    def _attempt(self) -> _StartedAttempt:
        """Return the attempt, starting it first if this is the first tool call."""
        with self._starting:
            self._record = self._record or self._pool.submit(self._play)
        either: list[Future[Any]] = [self._started, self._record]
        wait(either, return_when="FIRST_COMPLETED")
        if not self._started.done():
            raise HostError(f"the attempt could not begin: {self._record.result().reason}")
        return self._started.result()

    @property
    def _robot(self) -> robot.Robot:
        return self._attempt().robot

    # The tools follow. A model reads their docstrings, so to reword one is to change a prompt.

    def brief(self) -> str:
        """The task, what is checked, and what each action column and sensor means."""
        return PREFACE + self._attempt().brief

    def spec(self) -> Any:
        """The action columns, cameras and limits, as data."""
        return self._robot.spec()

    def observe(self, cameras: list[str] | None = None, size: int = 480) -> Any:
        """The step, proprioception, and a picture from each of `cameras`: all by default, none with []."""
        seen = self._robot.observe(cameras, size=size)
        content: list[Any] = [
            _as_json({name: seen[name] for name in ("step", "time", "proprio", "calibration")})
        ]
        for camera, pixels in seen["images"].items():
            fromarray(pixels).save(file := io.BytesIO(), "PNG")
            content += [f"Camera {camera}:", Image(data=file.getvalue(), format="png")]
        return content

    def locate(self, camera: str, pixels: list[tuple[int, int]], size: int = 480) -> Any:
        """Where pixels [u, v] (column, row) of a camera's present picture are, by depth; null in a hole."""
        if not all(0 <= coordinate < size for pixel in pixels for coordinate in pixel):
            raise robot.Refused(f"pixels must be from 0 to {size - 1}")
        seen = self._robot.observe([camera], depth=True, size=size)
        points = robot.points(seen, camera)
        return {
            "points": [points[v, u] if seen["depth"][camera][v, u] else None for u, v in pixels],
            "frame": seen["calibration"][camera].get("body", "world"),
        }

    def act(self, rows: list[list[float]], repeat: int = 1, at: int | None = None, wait: bool = False) -> Any:
        """Play action rows, one per control step, `repeat` times over. `at` and `wait` are for real time."""
        if not 1 <= repeat <= MAX_ROWS // max(1, len(rows)):
            raise robot.Refused(f"repeat must be 1 or more, and make at most {MAX_ROWS} rows")
        return self._robot.act(rows * repeat, at, wait)

    def kinematics(
        self,
        joints: list[float] | None = None,
        position: list[float] | None = None,
        quaternion: list[float] | None = None,
        chain: str | None = None,
    ) -> Any:
        """For an arm driven by joints: where `joints` put its tip, or joints near those that reach a goal."""
        return self._robot.kinematics(joints, position, quaternion, chain)

    def state(self) -> Any:
        """Exact poses, velocities, sizes and joints of every object."""
        return self._robot.state()

    def reset(self) -> Any:
        """Go back to step 0 of the same scene."""
        return self._robot.reset()

    def save(self) -> Any:
        """Remember this moment, and get a handle for `load`."""
        return {"handle": self._robot.save()}

    def load(self, handle: int) -> Any:
        """Go back exactly to a saved moment."""
        return self._robot.load(handle)

    def verdict(self) -> Any:
        """Whether the task is met now."""
        return {"met": self._robot.verdict()}

    def finish(self, claim: str | None = None) -> Any:
        """End the attempt. Claim "done" if you believe that the task is met, and "failed" if not."""
        reply = self._robot.finish(claim)
        wait(filter(None, [self._record]))  # A client may kill its server as soon as it has this reply.
        return reply


def _as_tool(tool: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a method so that the client gets its dictionaries as JSON, and its errors as tool errors."""

    @wraps(tool)
    def answer(**arguments: Any) -> Any:
        try:
            result = tool(**arguments)
        except (robot.Refused, BadInput, HostError) as error:
            raise ToolError(str(error)) from None
        return _as_json(result) if isinstance(result, dict) else result

    return answer


def _as_json(reply: robot.Message) -> str:
    return json.dumps(reply, default=lambda array: array.round(5).tolist())
