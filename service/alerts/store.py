"""The folder of alerts and clips: for each alert ID.json, and for its clip ID.aedat4 and ID.mp4."""

import asyncio
import logging
import re
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ..messages import Alert

logger = logging.getLogger(__name__)

MAX_ALERTS = 10_000
_RECORD_NAME = re.compile(r"\d{8}T\d{6}Z-[\w-]+-[0-9a-f]{8}\.json", re.ASCII)
_Answer = TypeVar("_Answer")


class AlertStore:
    """A file is ours only if an alert's own record names it. No other is served or removed.

    The list is kept on the event loop, and a thread does all the work on the disk, in order.
    With `spare_earlier`, the alerts that are already in the folder are listed but never pruned.
    """

    def __init__(
        self, folder: Path, max_megabytes: float, max_days: float, *, spare_earlier: bool = False
    ) -> None:
        self.folder = folder
        self.drafts = folder / ".saving"
        """Files are written here, so that one in the folder itself is always finished."""
        self.max_bytes = round(max_megabytes * 1e6)
        self._max_age_us = max_days * 86_400e6
        self._disk = ThreadPoolExecutor(1, "clips")
        self._unwritten: set[str] = set()
        self._refused: set[str] = set()
        """Records that the disk did not take. Each pruning tries them again."""
        self._complaint: str | None = None
        self._pruning = asyncio.Lock()
        self._alerts = {
            alert.alert_id: alert for alert in sorted(self._read(), key=lambda alert: alert.unix_us)
        }
        self._spared = set(self._alerts) if spare_earlier else set()

    @staticmethod
    def new_id(name: str, unix_us: int) -> str:
        """For an alert of this rule. It sorts by time."""
        return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(unix_us / 1e6))}-{name}-{secrets.token_hex(4)}"

    def newest(self, limit: int | None = None, camera: str | None = None) -> list[Alert]:
        """Up to `limit` alerts, of one camera or of all, newest first."""
        return list(
            islice((each for each in reversed(self._alerts.values()) if camera in (None, each.camera)), limit)
        )

    def get(self, alert_id: str) -> Alert | None:
        """The alert with this id, unless it is unknown or has been pruned."""
        return self._alerts.get(alert_id)

    def add(self, alert: Alert) -> None:
        """It is listed at once, and written when the disk gets to it."""
        self._alerts[alert.alert_id] = alert
        if alert.alert_id not in self._unwritten:
            self._unwritten.add(alert.alert_id)
            self._disk.submit(self._write, alert.alert_id)

    def update(self, alert_id: str, **fields: Any) -> None:
        """Change an alert's fields, in the list and then on the disk. A pruned alert stays gone."""
        if alert := self._alerts.get(alert_id):
            self.add(alert.model_copy(update=fields))

    async def on_disk(self, work: Callable[[], _Answer]) -> _Answer:
        """Run this after all that has been asked of the disk so far."""
        return await asyncio.wrap_future(self._disk.submit(work))

    def make_folder(self) -> None:
        """On the disk's thread. A new folder is for its owner alone."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.drafts.mkdir(exist_ok=True)

    def publish(self, name: str) -> None:
        """On the disk's thread: move a finished draft into the folder."""
        (self.drafts / name).replace(self.folder / name)

    def check_folder(self) -> None:
        """Say now, and not at the first alert, if the folder cannot be made."""
        self._disk.submit(self._try, self.make_folder)

    async def prune(self) -> None:
        """Remove the alerts that are too old or too many, and then the oldest clips until the rest fit."""
        async with self._pruning:
            oldest_us = time.time() * 1e6 - self._max_age_us
            for rank, alert in enumerate(self._prunable()):
                if not alert.saving and (rank >= MAX_ALERTS or alert.unix_us < oldest_us):
                    del self._alerts[alert.alert_id]
                    self._remove(alert.clip, alert.video, f"{alert.alert_id}.json")
            clips = [alert for alert in self._prunable() if alert.clip or alert.video]
            try:
                sizes = await self.on_disk(
                    lambda: [(self._size(each.clip), self._size(each.video)) for each in clips]
                )
            except OSError:  # what cannot be looked at just now is not gone
                return
            newer_bytes = 0
            for alert, (clip_bytes, video_bytes) in zip(clips, sizes, strict=True):
                if not alert.saving:
                    self._fit(alert, clip_bytes, video_bytes, newer_bytes)
                newer_bytes += clip_bytes + video_bytes
            for _ in range(len(self._refused)):  # the disk's thread may be adding them again
                self.update(self._refused.pop())

    def _prunable(self) -> list[Alert]:
        return [alert for alert in self.newest() if alert.alert_id not in self._spared]

    def _fit(self, alert: Alert, clip_bytes: int, video_bytes: int, newer_bytes: int) -> None:
        """The newest clip gives up its video rather than its events."""
        is_over = newer_bytes + clip_bytes + video_bytes > self.max_bytes
        loses_events = is_over and bool(newer_bytes or clip_bytes > self.max_bytes)
        for field, size_bytes, must_go in (
            ("clip", clip_bytes, loses_events),
            ("video", video_bytes, is_over),
        ):
            if (name := getattr(alert, field)) and (must_go or not size_bytes):
                self._remove(name)
                why = "removed to stay within clips_megabytes" if size_bytes else "its file was removed"
                self.update(alert.alert_id, **{field: None, f"{field}_problem": why})

    def _remove(self, *names: str | None) -> None:
        for name in filter(None, names):
            self._disk.submit(self._try, (self.folder / name).unlink, True)

    def _size(self, name: str | None) -> int:
        with suppress(FileNotFoundError):
            return (self.folder / name).lstat().st_size if name else 0
        return 0

    def _write(self, alert_id: str) -> None:
        def replace_record(alert: Alert) -> None:
            self.make_folder()
            draft = self.drafts / f"{alert_id}.json"
            try:
                draft.write_text(alert.model_dump_json() + "\n", "utf-8")
                self.publish(draft.name)
            finally:
                draft.unlink(missing_ok=True)

        self._unwritten.discard(alert_id)
        if (alert := self._alerts.get(alert_id)) and not self._try(replace_record, alert):
            self._refused.add(alert_id)

    def _try(self, work: Callable[..., None], *arguments: object) -> bool:
        try:
            work(*arguments)
        except OSError as error:
            if error.strerror != self._complaint:
                logger.warning("cannot keep alerts in %s: %s; check clips_dir", self.folder, error.strerror)
            self._complaint = error.strerror
            return False
        return True

    def _read(self) -> list[Alert]:
        alerts = []
        for path in self.folder.glob("*Z-*.json"):
            with suppress(OSError, ValidationError):
                alert = _RECORD_NAME.fullmatch(path.name) and Alert.model_validate_json(path.read_bytes())
                if alert and _names_its_own_files(alert, path.stem):
                    alerts.append(self._after_a_stop(alert))
        return alerts

    def _after_a_stop(self, alert: Alert) -> Alert:
        """What was under way when the daemon stopped has not been finished."""
        fields: dict[str, Any] = {"webhook": "failed"} if alert.webhook == "sending" else {}
        if alert.saving:
            for folder in (self.drafts, self.folder):
                with suppress(OSError):
                    (folder / f"{alert.alert_id}.mp4").unlink()
            with suppress(OSError):
                self.publish(f"{alert.alert_id}.aedat4")  # it is readable as far as it got
            fields |= {"saving": False, "video_problem": "the daemon stopped"}
            if alert.clip_before_s is None:
                fields["clip_problem"] = "it may end early: the daemon stopped"
        return alert.model_copy(update=fields)


def _names_its_own_files(alert: Alert, stem: str) -> bool:
    return (
        alert.alert_id == stem
        and alert.clip in (None, f"{stem}.aedat4")
        and alert.video in (None, f"{stem}.mp4")
    )
