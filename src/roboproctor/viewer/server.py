"""Serve the viewer on the loopback address, to this machine's browser and to no other site."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from aiohttp import web

from roboproctor.errors import BadInput, HostError, require
from roboproctor.exam.runs.folder import MANIFEST
from roboproctor.host.paths import PathLike
from roboproctor.reports.rendering import STYLESHEET
from roboproctor.viewer import critic_pages, inspection_pages
from roboproctor.viewer.critic_pages import CriticPages
from roboproctor.viewer.exam_pages import ExamPages
from roboproctor.viewer.rendering import STATIC
from roboproctor.viewer.site import PageRequest, Site

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_READ_ERRORS = (OSError, ValueError, LookupError, TypeError)
"""What reading a folder that has been edited or cut short may raise."""


@web.middleware
async def _own_pages_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse requests that another site caused, by DNS rebinding or by posting a form."""
    if request.host.partition(":")[0] not in _LOOPBACK_NAMES:
        raise web.HTTPForbidden(text="The viewer answers only at 127.0.0.1 or localhost.")
    if request.method == "POST" and (
        request.headers.get("Origin") != f"http://{request.host}"
        or request.content_type != "application/json"
    ):
        raise web.HTTPForbidden(text="Only the viewer's own pages may post labels.")
    return await handler(request)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if response.content_type == "text/html":  # Or Back would show the page as it was.
        response.headers["Cache-Control"] = "no-store"


async def _stylesheet(request: web.Request) -> web.StreamResponse:
    return web.FileResponse(STYLESHEET)


def _handler(
    site: Site,
    kind: str,
    respond: Callable[[PageRequest], str | bytes | Path | Future[Path]],
    content_type: str = "text/html",
) -> Handler:
    """Wrap a function that returns a page's text, a JPEG, a path or a future path, and run it in a thread.

    An error becomes a 404 that says what is wrong.
    """

    async def handle(request: web.Request) -> web.StreamResponse:
        page_request, status = PageRequest(site, kind, request.path, request.query), 200
        try:
            reply = await asyncio.to_thread(respond, page_request)
            body = await asyncio.wrap_future(reply) if isinstance(reply, Future) else reply
        except (BadInput, HostError, *_READ_ERRORS) as error:
            problem = (
                str(error)
                if isinstance(error, BadInput | HostError)
                else f"It is missing or damaged: {error}"
            )
            body, status = (
                page_request.page("problem.html", problem=problem)
                if content_type == "text/html"
                else problem,
                404,
            )
        if isinstance(body, Path):
            return web.FileResponse(body)
        if isinstance(body, bytes):
            return web.Response(body=body, content_type="image/jpeg")
        return web.Response(
            body=body.encode(errors="replace"), status=status, content_type=content_type, charset="utf-8"
        )

    return handle


def application(site: Site) -> web.Application:
    """Return the viewer's web application. Each page is served at the name of its method."""
    exam, critic = ExamPages(), CriticPages()

    def home(page_request: PageRequest) -> str:
        folders = site.folders()
        if kind := folders.get("."):
            first = {"run": exam.run, "critic": critic.critic, "inspection": inspection_pages.inspection}
            return first[kind](PageRequest(site, kind, f"/{kind}", {}))
        live, about = None if folders else "empty", partial(critic_pages.about, site)
        return page_request.page("folders.html", live, folders=folders, about=about)

    def version(page_request: PageRequest) -> str:
        return (
            exam.index(page_request).version
            if (page_request.folder / MANIFEST).exists()
            else critic_pages.version(page_request)
        )

    async def post_label(request: web.Request) -> web.StreamResponse:
        try:
            label = (await request.json())["label"]
            await asyncio.to_thread(
                critic.store_label, PageRequest(site, "critic", request.path, request.query), label
            )
        except (BadInput, *_READ_ERRORS) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        return web.Response(status=204)

    async def close(app: web.Application) -> None:
        exam.close()
        critic.close()

    app = web.Application(middlewares=[_own_pages_only], client_max_size=1024)
    app.router.add_get("/", _handler(site, "", home))
    for kind, pages, files in (
        ("run", (exam.run, exam.grid, exam.analyses, exam.attempt), (exam.video, exam.picture, version)),
        ("critic", (critic.critic, critic.verdict, critic.label), (critic.frame, critic.look, critic.clip)),
        ("inspection", (inspection_pages.inspection,), (inspection_pages.still,)),
    ):
        for respond in (*pages, *files):
            content_type = "text/html" if respond in pages else "text/plain"
            app.router.add_get(f"/{respond.__name__}", _handler(site, kind, respond, content_type))
    app.router.add_post("/labels", post_label)
    app.router.add_get("/static/style.css", _stylesheet)
    app.router.add_static("/static", STATIC)
    app.on_response_prepare.append(_add_headers)
    app.on_shutdown.append(close)
    return app


def serve(path: PathLike, port: int, read_sources: bool, on_ready: Callable[[str], None]) -> None:
    """Serve the viewer until the process is interrupted.

    Args:
        path: A run folder, a critic's output, a folder of them, or a submission.
        port: The port on 127.0.0.1, or 0 for any that is free.
        read_sources: Whether to read the videos and run the task files that the folder refers to.
        on_ready: A function that is called with the viewer's URL, once the port is open.

    Raises:
        BadInput: If there is nothing to view, or the port cannot be used.
    """
    require("--port", port, 0, 65535)
    site = Site.opened(path, read_sources)
    if not site.folders():
        raise BadInput(
            f"{site.root} is not a run folder or a critic's output, and holds none. Give the folder that -o "
            "named."
        )
    try:
        listener = socket.create_server((_LOOPBACK_NAMES[0], port))
    except OSError as error:
        raise BadInput(
            f"Port {port} cannot be used ({error.strerror}). Choose another, or leave out --port."
        ) from None
    on_ready(f"http://{_LOOPBACK_NAMES[0]}:{listener.getsockname()[1]}/")
    web.run_app(application(site), sock=listener, print=None, access_log=None, shutdown_timeout=1)
