"""The four wire formats, each behind the same few questions."""

from roboproctor.gateway.wires.anthropic import Anthropic
from roboproctor.gateway.wires.chat import Chat
from roboproctor.gateway.wires.google import Google
from roboproctor.gateway.wires.responses import Responses
from roboproctor.gateway.wires.wire import Wire

BY_MAKER: dict[str, tuple[Wire, ...]] = {
    "openai": (Responses(), Chat()),
    "anthropic": (Anthropic(),),
    "google": (Google(),),
}
