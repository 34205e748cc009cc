"""The routes of a worker's web server."""

from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from agent.config.keys import HttpConfig
from agent.console.actions import act
from agent.console.api import mount_api
from agent.console.asset_page import asset_page
from agent.console.case_page import case_page
from agent.console.fleet_page import fleet_page
from agent.console.guard import Guard, add_headers
from agent.console.listing import SHARE, Wanted, own_share
from agent.console.outcomes import YARDSTICKS, own_yardsticks
from agent.console.pages import WrongAddress
from agent.console.past import Past
from agent.console.relay import answering, relayed
from agent.console.report_page import report_file, report_page
from agent.console.sessions import Sessions
from agent.console.site import Site
from agent.monitoring.metrics import make_registry
from agent.monitoring.worker_status import WorkerStatus
from agent.pages.figures import scripts


def mount(app: web.Application, status: WorkerStatus, http: HttpConfig) -> None:
    """Add the console, the API, /metrics and the probes to an application, behind the guard."""
    token = http.token()
    sessions = Sessions(token) if token else None
    app.middlewares.append(Guard(http.host, http.advertise, sessions).check)
    site = Site(status, sessions, Past(status), http.timezone)
    app.middlewares.append(_with_a_way_back(site))
    app.on_response_prepare.append(add_headers)
    registry = make_registry(status, http.max_asset_series)
    files = _static_files()

    async def metrics(request: web.Request) -> web.Response:
        kind = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(registry), headers=kind)

    async def probe(request: web.Request) -> web.Response:
        probes = {"/livez": status.alive, "/healthz": status.healthy, "/readyz": status.ready}
        passes = probes[request.path]
        return web.Response(text=f"{status.reason}\n", status=200 if passes else 503)

    async def static(request: web.Request) -> web.StreamResponse:
        if (path := files.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        return web.FileResponse(path, headers={"Cache-Control": "no-cache"})

    app.add_routes(
        [
            web.get("/metrics", metrics),
            web.get("/livez", probe),
            web.get("/healthz", probe),
            web.get("/readyz", probe),
            web.get("/", partial(fleet_page, site)),
            web.get("/asset", relayed(status, sessions, partial(asset_page, site))),
            web.get("/case", relayed(status, sessions, partial(case_page, site))),
            web.get("/report", partial(report_page, site)),
            web.get("/report.csv", partial(report_file, site)),
            web.post(SHARE, answering(Wanted, partial(own_share, site))),
            web.post(YARDSTICKS, answering(str, partial(own_yardsticks, status))),
            web.post("/action", relayed(status, sessions, partial(act, status))),
            web.get("/static/{name}", static),
        ]
    )
    mount_api(app, status, sessions)
    if sessions:
        app.add_routes([route("/login", sessions.sign_in) for route in (web.get, web.post)])
        app.add_routes([web.post("/logout", sessions.sign_out)])


def _with_a_way_back(site: Site) -> Middleware:
    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        unrouted = isinstance(request.match_info.http_exception, web.HTTPNotFound)
        try:
            if unrouted and not request.path.startswith("/api/"):
                raise WrongAddress("There is no such page.")
            return await handler(request)
        except WrongAddress as error:
            return site.page("wrong.html", 404, title="Nothing at this address", problem=str(error))

    return answer


def _static_files() -> dict[str, Path]:
    files = [*(Path(__file__).parent / "static").iterdir(), *scripts()]
    return {path.name: path for path in files}
