"""One opening of the database, with the threads that fill it.

All that it holds in memory comes from the database and the folder. So the cure for a failed commit, and the way to a
new model, is to make another.
"""

import threading
from functools import partial
from typing import TYPE_CHECKING

from plankwatch.alarms import AFTERMATH_S, Alarms
from plankwatch.classify.devices import usable_cores, worker_threads
from plankwatch.find.events import watch
from plankwatch.find.finder import Finder
from plankwatch.find.frame_logs import FrameLogs
from plankwatch.find.inbox import Inbox
from plankwatch.find.register import Register
from plankwatch.find.rounds import Rounds
from plankwatch.pace import Pace
from plankwatch.progress import Progress
from plankwatch.publish.publisher import Publisher
from plankwatch.read.readers import Readers
from plankwatch.run.bulletin import Bulletin
from plankwatch.run.crew import Crew, Job
from plankwatch.run.setup import Setup
from plankwatch.run.surveyor import Surveyor
from plankwatch.run.workers import Workers
from plankwatch.run.writer import Writer
from plankwatch.sensors.files import LogFiles
from plankwatch.store.database import Database
from plankwatch.store.entries import Entries
from plankwatch.store.journal import Journal
from plankwatch.store.ledger import Ledger
from plankwatch.store.logbook import Logbook
from plankwatch.store.models import Models
from plankwatch.store.reviews import Reviews
from plankwatch.store.survey import Survey

if TYPE_CHECKING:
    from plankwatch.page.api import Api

_MARK_EVERY_S = 5.0


class Pipeline:
    """Making one writes nothing unless the settings are new, so that it can report a disk that is already full."""

    def __init__(
        self, setup: Setup, database: Database, journal: Journal, publisher: Publisher, alarms: Alarms
    ) -> None:
        config, root, model, labels = self.setup = setup
        self.database = database
        self.crew = Crew(threading.Event())
        self.progress = progress = Progress()
        self.alarms = Alarms(alarms)
        self._lasting_alarms = alarms
        self._journal = journal
        (models := Models(database)).adopt(model, labels, config.shift, config.filters)
        self._labels = models.of_tow(None).labels
        self._ledger = ledger = Ledger(database, models)
        logbook = Logbook(database)
        self._entries = entries = Entries(database, logbook, journal, config.alerts.per_m3)
        self._survey = survey = Survey(database, logbook, models)
        self.inbox = inbox = Inbox()
        register = Register(root, config, ledger, logbook, self.alarms)
        frame_logs = FrameLogs(root, register, logbook, self.alarms)
        rounds = Rounds(root, register, ledger, frame_logs, inbox, progress)
        self._finder = finder = Finder(rounds, frame_logs, self.alarms, progress)
        self._log_files = LogFiles(config.log_sources, logbook, self.alarms)
        self.bulletin = bulletin = Bulletin(publisher, setup, finder, logbook, self.alarms)
        self._workers = Workers(setup, inbox, finder.defer, self.alarms, progress)
        self._writer = Writer(ledger, config.shift, finder, bulletin, self.alarms)
        self._surveyor = Surveyor(database, survey, ledger, entries, bulletin, self.alarms, config.alerts.window_s)
        self._marked = 0

    def api(self) -> "Api":
        from plankwatch.page import api, plots, review

        (config, root, model, _), labels = self.setup, self._labels
        shared = plots.Plots(self.database, self._survey, self.bulletin.is_behind)
        reviews = review.ReviewApi(Reviews(self.database, self._journal), labels)
        parts = self.database, self._ledger, self._entries, shared, reviews, self.bulletin
        return api.Api(root, *parts, model.card, labels, config.caption)

    def start(self, *, once: bool, is_watched: bool) -> None:
        """With `once` it stops by itself. `is_watched` if anyone could see concentrations before then."""
        self.crew.do(lambda _: self._recover())
        (_, root, model, _), workers, progress = self.setup, self._workers, self.progress
        readers = Readers(model.card.preprocessing, root, most=max(2, usable_cores()), ready=1 if once else 2)
        jobs: list[Job] = [partial(self._find, once), partial(self._writer.run, workers.scored, self.inbox, progress)]
        jobs += [partial(workers.end_waits, readers), *[partial(workers.run, readers)] * worker_threads()]
        if is_watched:
            jobs.append(partial(self._surveyor.run, progress))
        if not once:
            jobs += [partial(watch, self.setup.root, self._finder.hint), partial(self._log_files.run, progress)]
            jobs.append(self._keep_books)
        self.crew.start(jobs)

    def finish(self, *, is_last: bool) -> None:
        """Stop, and raise what has failed. The last one brings the derived tables up to date."""
        self.crew.join()
        if is_last:
            self.crew.do(lambda _: self._writer.catch_up())
            self.crew.do(lambda _: self._surveyor.catch_up())
        self.crew.do(lambda _: self._save_alarms())
        self._journal.detach()
        self.crew.raise_failure()

    def _recover(self) -> None:
        if account := self._entries.catch_up():
            self._lasting_alarms.set("recovered", account, AFTERMATH_S)

    def _find(self, once: bool, stop: threading.Event) -> None:
        if once:
            self._log_files.read_all(stop)
        self._finder.run(stop, once=once)
        stop.set()

    def _keep_books(self, stop: threading.Event) -> None:
        marks = Pace(1, _MARK_EVERY_S)
        while not stop.wait(0.25):
            if self.database.failure:  # The journal's entries keep their own failures quiet.
                raise self.database.failure
            self._save_alarms()
            marks.run_if_due(self._mark)

    def _mark(self) -> None:
        status = self.bulletin.status()
        if (files := status.classified + status.rejected) != self._marked:
            self._entries.mark(files)
            self._marked = files

    def _save_alarms(self) -> None:
        if events := list(self.alarms.unrecorded.copy()):
            self._ledger.save_alarms(events)
            for _ in events:
                self.alarms.unrecorded.popleft()
