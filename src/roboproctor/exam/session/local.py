"""The client's verbs on a session in the same process."""

from concurrent.futures import Future
from typing import Any

from roboproctor.client.robot import Message, Robot
from roboproctor.exam.session.session import Session


class SessionRobot(Robot):
    """A client that calls a session directly, with no socket between them.

    Its user can reach the whole world through `session`, so it is for our own code, and never an examinee's.
    """

    def __init__(self, session: Session) -> None:
        self.session = session

    def _call(self, verb: str, **arguments: Any) -> Message:
        reply = self.session.handle({"verb": verb, **arguments})
        return reply.result() if isinstance(reply, Future) else reply
