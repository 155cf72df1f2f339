"""The four wire formats, each behind the same few questions."""

from roboproctor.exam.gateway.wires.anthropic import Anthropic
from roboproctor.exam.gateway.wires.chat import Chat
from roboproctor.exam.gateway.wires.google import Google
from roboproctor.exam.gateway.wires.responses import Responses
from roboproctor.exam.gateway.wires.wire import Wire

BY_MAKER: dict[str, tuple[Wire, ...]] = {
    "openai": (Responses(), Chat()),
    "anthropic": (Anthropic(),),
    "google": (Google(),),
}
