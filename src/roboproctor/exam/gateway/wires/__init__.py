"""The four wire formats, each behind the same few questions."""

from roboproctor.exam.gateway.wires.anthropic import Anthropic
from roboproctor.exam.gateway.wires.chat import Chat
from roboproctor.exam.gateway.wires.google import Google
from roboproctor.exam.gateway.wires.responses import Responses
from roboproctor.exam.gateway.wires.wire import Wire

BY_NAME: dict[str, Wire] = {
    "openai-responses": Responses(),
    "openai-chat": Chat(),
    "anthropic": Anthropic(),
    "google": Google(),
}
BY_MAKER = {
    maker: [wire for name, wire in BY_NAME.items() if name.startswith(maker)]
    for maker in ("openai", "anthropic", "google")
}
