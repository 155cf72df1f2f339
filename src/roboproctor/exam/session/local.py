"""The client's verbs on a session in the same process."""

from concurrent.futures import Future
from typing import Any

from roboproctor.client.robot import Message, Robot
from roboproctor.exam.session.session import Session


class SessionRobot(Robot):
    """Needs no socket, and so keeps nothing from its user. It is for our own code, never an examinee's."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def _call(self, verb: str, **arguments: Any) -> Message:
        reply = self.session.handle({"verb": verb, **arguments})
        return reply.result() if isinstance(reply, Future) else reply
