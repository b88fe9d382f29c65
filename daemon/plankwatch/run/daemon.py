"""Holds the sockets and the live feeds, and keeps a pipeline running through full disks and reloads."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Self

import structlog

from plankwatch.alarms import Alarms
from plankwatch.config import Config
from plankwatch.errors import DatabaseError, PlankwatchError
from plankwatch.options import DEFAULT_ENDPOINT, DEFAULT_HTTP
from plankwatch.publish.messages import StatusMessage
from plankwatch.publish.publisher import Publisher
from plankwatch.run import service
from plankwatch.run.crew import Crew
from plankwatch.run.lookout import Lookout, lack_of_room
from plankwatch.run.pipeline import Pipeline
from plankwatch.run.setup import Setup, required, set_up
from plankwatch.sensors.feeds import Feed
from plankwatch.store import state
from plankwatch.store.database import Database
from plankwatch.store.journal import Journal
from plankwatch.store.models import check_classes

if TYPE_CHECKING:
    from plankwatch.page.server import PageServer

log = structlog.get_logger()
_TICK_S = 0.125  # An idle daemon spends most of its time on waking up.
_RETRY_S = (1.0, 30.0)  # after a failed commit: at first, and at most
_NEED_RESTART = ("db", "publish", "http", "http_names", "feeds")


class Daemon:
    """Holds the database and the sockets from its creation to the end of its `with` block.

    With `once` it works through what is there and returns, opens a socket only if the config names one, and raises
    what it would otherwise wait out.
    """

    def __init__(self, config: Config, *, once: bool = False) -> None:
        required(config)
        self._once = once
        self._alarms = Alarms()
        self._journal: Journal | None = None
        self._page: PageServer | None = None
        self._reread: Callable[[], Config] | None = None
        with ExitStack() as resources:
            self._assemble(config, resources)
            self._resources = resources.pop_all()
        root = str(self._pipeline.setup.root)
        log.info("Started", rois=root, db=str(config.db), publish=self.endpoint, page=self.url or "off")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def endpoint(self) -> str:
        return self._publisher.endpoint

    @property
    def url(self) -> str | None:
        return self._page.url if self._page else None

    def status(self) -> StatusMessage:
        return self._pipeline.bulletin.status()

    def reload(self, reread: Callable[[], Config]) -> None:
        """Go over to new settings and the model that they name, if those are sound. A signal handler may call it."""
        self._reread = reread

    def run(self, stop: threading.Event | None = None) -> StatusMessage:
        """Classify until `stop` is set, which it does itself when it is done or fails. Returns the last status."""
        assert self._journal
        crew, config = Crew(stop or threading.Event()), self._pipeline.setup.config
        self._start_pipeline()
        crew.start([self._keep_heartbeat, *([self._page.run] if self._page else [])])
        crew.start(Feed(*feed, self._journal, self._alarms).run for feed in ([] if self._once else config.feeds))
        service.notify("READY=1")
        crew.do(self._supervise)
        service.notify("STOPPING=1")
        crew.join()  # The feeds hand in their last readings before the pipeline ends.
        if "database" not in self._alarms.current():
            crew.do(lambda _: self._pipeline.finish(is_last=True))
        self._pipeline.bulletin.sign_off()
        crew.raise_failure()
        return self.status()

    def _assemble(self, config: Config, resources: ExitStack) -> None:
        resources.enter_context(state.sole_use(config.db))
        self._publisher = resources.enter_context(closing(Publisher(self._alarms)))
        try:
            # Where the folder was never seen and nothing mounts it, its absence is a slip of the keyboard.
            may_be_away = not self._once and (service.is_service() or config.db.exists())
            self._open(set_up(config, may_be_away=may_be_away))
        except DatabaseError:
            raise
        except PlankwatchError as error:
            self._fall_back(config, error)
        resources.callback(lambda: self._pipeline.database.close())

        if not self._once:
            self._publisher.bind_private(resources.enter_context(state.status_endpoint(config.db)))
        if (endpoint := config.publish or ("off" if self._once else DEFAULT_ENDPOINT)) != "off":
            self._publisher.bind(endpoint, patient=not self._once)
        if (address := config.http or ("off" if self._once else DEFAULT_HTTP)) != "off":
            from plankwatch.page.server import PageServer

            page = PageServer(address, config.http_names, self._pipeline.api(), self._alarms, patient=not self._once)
            self._page = resources.enter_context(closing(page))

    def _fall_back(self, config: Config, error: PlankwatchError) -> None:
        """A spoilt model file must not keep the daemon down after a reboot."""
        if self._once or not (kept := state.kept_model(config.db, required(config)[1])).exists():
            raise error
        try:
            self._open(set_up(config.model_copy(update={"model": str(kept)}), may_be_away=True))
        except PlankwatchError:
            raise error from None
        self._alarms.set("reload", f"The last good copy of the model is in use instead. {error}")

    def _open(self, setup: Setup) -> None:
        config, model = setup.config, setup.model
        with ExitStack() as on_failure:
            database = on_failure.enter_context(closing(Database(config.db)))
            database.run_lean()
            self._journal = self._journal or Journal(database)
            pipeline = Pipeline(setup, database, self._journal, self._publisher, self._alarms)
            on_failure.pop_all()
        if before := getattr(self, "_pipeline", None):
            before.alarms.clear()
        self._pipeline: Pipeline = pipeline
        if self._page:
            self._page.show(pipeline.api())
        if not before or before.setup.model is not model:
            log.info(f"Model {model.name} runs on {model.provider}", sha256=model.sha256[:12])
            if model.card.notice:
                log.warning(model.card.notice)
        if not self._once and not model.is_built_in:
            with suppress(OSError, PlankwatchError):  # A full disk has its own alarm.
                state.keep_model(config.db, required(config)[1], model.data)

    def _start_pipeline(self) -> None:
        self._lookout = Lookout(self._alarms, self._pipeline)
        self._lookout.look()
        self._pipeline.start(once=self._once, is_watched=bool(self._page) or not self._once)

    def _supervise(self, stop: threading.Event) -> None:
        wait_s = _RETRY_S[0]
        while not stop.wait(_TICK_S / 4 if self._once else 2 * _TICK_S):
            setup = self._pipeline.setup
            self._lookout.look()
            if self._once and (lack := lack_of_room(setup.config)):
                raise DatabaseError(lack)
            if self._pipeline.crew.stop.is_set() and self._once:
                return
            if (successor := self._successor()) or self._pipeline.crew.stop.is_set():
                wait_s = _RETRY_S[0] if self._lookout.age_s > _RETRY_S[1] else min(2 * wait_s, _RETRY_S[1])
                self._replace_pipeline(successor or setup, wait_s, stop)

    def _replace_pipeline(self, setup: Setup, wait_s: float, stop: threading.Event) -> None:
        try:
            with closing(self._pipeline.database):
                self._pipeline.finish(is_last=False)
            self._open(setup)
        except DatabaseError as error:
            self._wait_out(error, setup, wait_s, stop)
        if not stop.is_set() or "database" not in self._alarms.current():
            self._start_pipeline()

    def _wait_out(self, error: DatabaseError, setup: Setup, wait_s: float, stop: threading.Event) -> None:
        """Files wait in their folders meanwhile, and live readings in the journal."""
        due = time.monotonic() + wait_s
        while not stop.is_set():
            self._alarms.set("database", f"Classifying is paused, and resumes by itself when this is mended. {error}")
            stop.wait(_TICK_S)
            self._lookout.look(is_paused=True)
            if lack_of_room(setup.config):
                due = 0
            elif time.monotonic() >= due:
                try:
                    self._open(setup)
                except DatabaseError as again:
                    error, due = again, time.monotonic() + wait_s
                else:
                    self._alarms.set("database", None)
                    return

    def _successor(self) -> Setup | None:
        """The pipeline goes on working while the new model is loaded and checked."""
        reread, self._reread = self._reread, None
        if not reread:
            return None
        try:
            config, before = reread(), self._pipeline.setup.config
            if changed := [key for key in _NEED_RESTART if getattr(config, key) != getattr(before, key)]:
                raise PlankwatchError(f"A change to {' and '.join(changed)} needs a restart, not a reload.")
            setup = set_up(config, may_be_away=config.rois == before.rois)
            with self._pipeline.database.snapshot() as sql:
                check_classes(sql, config.db, setup.model)
        except PlankwatchError as error:
            self._alarms.set("reload", f"The reload was refused, so the old settings and model go on. {error}")
            return None
        self._alarms.set("reload", None)
        log.info("Reloading")
        return setup

    def _keep_heartbeat(self, stop: threading.Event) -> None:
        while not stop.wait(_TICK_S):
            self._pipeline.bulletin.beat()
