"""Starts the threads, and stops them all when one fails."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Self

import structlog

from plankwatch.alarms import Alarms
from plankwatch.autodeck.tree import checked_root
from plankwatch.classify.classes import Labels, regroup
from plankwatch.classify.devices import usable_cores
from plankwatch.classify.model import Model
from plankwatch.config import Config
from plankwatch.find.events import watch
from plankwatch.find.finder import Finder
from plankwatch.find.inbox import Inbox
from plankwatch.find.register import Register
from plankwatch.options import DEFAULT_ENDPOINT
from plankwatch.publish.messages import StatusMessage
from plankwatch.publish.publisher import Publisher
from plankwatch.run.bulletin import Bulletin
from plankwatch.run.stages import Stages
from plankwatch.run.writer import Writer
from plankwatch.science.shift import PAPER_LAW
from plankwatch.store.ledger import Ledger
from plankwatch.store.tally import Tally

log = structlog.get_logger()
_JOIN_S = 5.0  # A thread that hangs on a dead share is left behind after this.


class Daemon:
    """Holds the database and the socket from its creation to the end of its `with` block.

    With `once` it works through what is there and returns, and publishes only if the config names an endpoint.
    """

    def __init__(self, config: Config, *, once: bool = False) -> None:
        self._config = config
        self._once = once
        self._root = checked_root(config.rois)
        self._model = model = Model(config.model, config.device)
        labels = Labels(regroup(model.card.classes, config.classes.groups, config.classes.non_living))
        law = PAPER_LAW if config.shift.law == "paper" else model.card.law
        alarms = Alarms()
        with ExitStack() as resources:
            ledger = Ledger(config.db, model, labels, config.shift.model_dump() | {"law": law.model_dump()})
            resources.callback(ledger.close)
            endpoint = config.publish or ("off" if once else DEFAULT_ENDPOINT)
            publisher = None if endpoint == "off" else Publisher(endpoint)
            if publisher:
                resources.callback(publisher.close)
            self.endpoint = publisher.endpoint if publisher else "off"
            self._inbox = Inbox()
            register = Register(self._root, config, ledger, alarms)
            self._finder = Finder(self._root, register, ledger, self._inbox, alarms)
            self._bulletin = Bulletin(publisher, model, labels, config.shift.window_s, self._finder, alarms)
            new_tally = partial(Tally, labels=labels, law=law, settings=config.shift)
            self._writer = Writer(ledger, new_tally, config.shift.step_s * 1000, self._finder, self._bulletin, alarms)
            self._resources = resources.pop_all()
        log.info("Started", rois=str(self._root), db=str(config.db), publish=self.endpoint)
        log.info(f"Model {model.name} runs on {model.provider}", sha256=model.sha256[:12])
        if model.card.notice:
            log.warning(model.card.notice)
        alarms.set("gpu", model.gpu_problem and f"A GPU is present, but the CPU is classifying. {model.gpu_problem}")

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

        def guard(job: Callable[[], None]) -> None:
            try:
                job()
            except BaseException as error:
                failures.append(error)
                stop.set()

        def find() -> None:
            self._finder.run(stop, once=self._once)
            stop.set()

        readers = min(8, max(2, usable_cores() // 2))
        jobs: list[Callable[[], None]] = [find, partial(self._bulletin.run, stop)]
        jobs += [stages.read] * readers + [stages.score] * self._model.threads
        if not self._once:
            jobs.append(partial(watch, self._root, self._finder.hint, stop))
        threads = [threading.Thread(target=guard, args=[job], daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        guard(partial(self._writer.run, stages.scored, self._inbox, stop))
        deadline = time.monotonic() + _JOIN_S
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        guard(self._writer.catch_up)
        self._bulletin.sign_off()
        if failures:
            raise failures[0]
        return self.status()
