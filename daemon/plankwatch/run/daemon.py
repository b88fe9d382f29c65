"""Starts the threads, and stops them all when one fails."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Self

import structlog

from plankwatch.alarms import Alarms
from plankwatch.autodeck.tree import checked_root
from plankwatch.classify.classes import Labels, regroup, require_class
from plankwatch.classify.devices import usable_cores
from plankwatch.classify.model import Model
from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.find.events import watch
from plankwatch.find.finder import Finder
from plankwatch.find.frame_logs import FrameLogs
from plankwatch.find.inbox import Inbox
from plankwatch.find.register import Register
from plankwatch.options import DEFAULT_ENDPOINT, DEFAULT_HTTP
from plankwatch.publish.messages import StatusMessage
from plankwatch.publish.publisher import Publisher
from plankwatch.run.bulletin import Bulletin
from plankwatch.run.stages import Stages
from plankwatch.run.surveyor import Surveyor
from plankwatch.run.writer import Writer
from plankwatch.science.shift import PAPER_LAW
from plankwatch.sensors.feeds import Feed
from plankwatch.sensors.files import LogFiles
from plankwatch.store.database import Database
from plankwatch.store.entries import Entries
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.survey import Survey
from plankwatch.store.tally import Tally

if TYPE_CHECKING:
    from plankwatch.page.server import PageServer

log = structlog.get_logger()
_JOIN_S = 5.0  # A thread that hangs on a dead share is left behind after this.
_Job = Callable[[threading.Event], object]


class Daemon:
    """Holds the database and the sockets from its creation to the end of its `with` block.

    With `once` it works through what is there and returns, and opens a socket only if the config names one.
    """

    def __init__(self, config: Config, *, once: bool = False) -> None:
        if not config.rois or not config.model:
            key, flag = ("model", "--model") if config.rois else ("rois", "the ROIS folder")
            raise PlankwatchError(f"No {key} setting. Give {flag}, or set `{key}` in the file named by --config.")
        self._config = config
        self._once = once
        self._root = checked_root(config.rois)
        self._model = model = Model(config.model, config.device)
        self._labels = Labels(regroup(model.card.classes, config.classes.groups, config.classes.non_living))
        for label in config.alerts.per_m3:
            require_class(label, self._labels.names, "[alerts]")
        self._alarms = Alarms()
        with ExitStack() as resources:
            self._assemble(resources)
            self._resources = resources.pop_all()
        self.url = self._page.url if self._page else None
        log.info("Started", rois=str(self._root), db=str(config.db), publish=self.endpoint, page=self.url or "off")
        if self._page and self._page.token_path:
            log.info(f"The page is view-only. The token that unlocks it is in {self._page.token_path}")
        log.info(f"Model {model.name} runs on {model.provider}", sha256=model.sha256[:12])
        if model.card.notice:
            log.warning(model.card.notice)
        if model.gpu_problem:
            self._alarms.set("gpu", f"A GPU is present, but the CPU is classifying. {model.gpu_problem}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def status(self) -> StatusMessage:
        return self._bulletin.status()

    def run(self, stop: threading.Event | None = None) -> StatusMessage:
        """Classify until `stop` is set, which it does itself when it is done or fails. Returns the last status."""
        stop = stop or threading.Event()
        stages = Stages(self._model, self._config.files, self._inbox, self._finder.defer, stop)
        failures: list[BaseException] = []

        def guard(job: _Job) -> None:
            try:
                job(stop)
            except BaseException as error:
                failures.append(error)
                stop.set()

        readers = min(8, max(2, usable_cores() // 2))
        jobs: list[_Job] = [self._find, self._bulletin.run, *self._side_jobs]
        jobs += [lambda _: stages.read()] * readers + [lambda _: stages.score()] * self._model.threads
        threads = [threading.Thread(target=guard, args=[job], daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        guard(partial(self._writer.run, stages.scored, self._inbox))
        deadline = time.monotonic() + _JOIN_S
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        guard(lambda _: self._writer.catch_up())
        guard(lambda _: self._surveyor.catch_up())
        self._bulletin.sign_off()
        if failures:
            raise failures[0]
        return self.status()

    def _find(self, stop: threading.Event) -> None:
        if self._once:
            self._log_files.read_all(stop)
        self._finder.run(stop, once=self._once)
        stop.set()

    def _assemble(self, resources: ExitStack) -> None:
        config, model, labels, alarms = self._config, self._model, self._labels, self._alarms
        law = PAPER_LAW if config.shift.law == "paper" else model.card.law
        database = resources.enter_context(closing(Database(config.db)))
        ledger = Ledger(database, model, labels, config.shift.model_dump() | {"law": law.model_dump()})
        logbook, entries = Logbook(database), Entries(database, config.alerts.per_m3)
        survey = Survey(database, logbook)

        endpoint = config.publish or ("off" if self._once else DEFAULT_ENDPOINT)
        publisher = None if endpoint == "off" else resources.enter_context(closing(Publisher(endpoint)))
        self.endpoint = publisher.endpoint if publisher else "off"
        self._inbox = Inbox()
        register = Register(self._root, config, ledger, logbook, alarms)
        self._finder = Finder(self._root, register, ledger, FrameLogs(register, logbook, alarms), self._inbox, alarms)
        self._log_files = LogFiles(config.log_sources, logbook, alarms)
        self._bulletin = bulletin = Bulletin(publisher, config, model, labels, self._finder, logbook, alarms)
        new_tally = partial(Tally, labels=labels, law=law, settings=config.shift)
        self._writer = Writer(ledger, new_tally, config.shift.step_s * 1000, self._finder, bulletin, alarms)
        self._surveyor = Surveyor(database, survey, ledger, entries, bulletin, config.alerts.window_s)

        self._side_jobs: list[_Job] = []
        self._page: PageServer | None = None
        if (address := config.http or ("off" if self._once else DEFAULT_HTTP)) != "off":
            from plankwatch.page import api, plots, server

            shared = plots.Plots(database, survey, bulletin.is_behind)
            routes = api.Api(
                self._root, database, ledger, entries, shared, bulletin, model.card, labels, config.caption
            )
            self._page = resources.enter_context(closing(server.PageServer(address, config.http_names, routes)))
            self._side_jobs.append(self._page.run)
        if self._page or not self._once:
            self._side_jobs.append(self._surveyor.run)
        if not self._once:
            self._side_jobs += [partial(watch, self._root, self._finder.hint), self._log_files.run]
            self._side_jobs += [
                Feed(k, source, logbook, alarms).run for k, source in config.log_sources if source.is_feed
            ]
