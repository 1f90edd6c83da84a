"""The daemon's side of one camera's alerts: it lists them, posts them and saves their clips."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Coroutine
from functools import partial
from typing import Any

from evlive.drivers.files.notes import Notes
from evlive.drivers.recording.growing_file import RecordingFile
from evlive.models.declaration import Change
from evlive.models.frontend import FrontEndSettings

from ..camera import Camera, Report
from ..messages import Alert, RuleStatus, change_json
from .clip_writer import ClipWriter
from .evaluator import RuleEvaluator
from .history import History
from .rules import MANUAL, Rule
from .store import AlertStore
from .video import VideoJob, VideoMaker
from .webhook import Webhook

logger = logging.getLogger(__name__)

MAX_OPEN_CLIPS = 8
_MEMORY_MB, _MEMORY_WITHOUT_RULES_MB = 512, 64
_MANUAL_RULE = Rule(enabled=False, clip_after_s=0)
_FAULTS = {"connecting": "is absent", "lost": "is lost", "failed": "has failed", "ended": "has ended"}
_HUNG_S = 2.0
"""A camera's results come even in a still scene, at 1 Hz at least."""


class CameraAlerts:
    """Runs on the event loop, after a result has gone out. Nothing here waits for a disk or a network."""

    def __init__(self, camera: Camera, rules: dict[str, Rule], store: AlertStore, videos: VideoMaker) -> None:
        self._camera, self._store, self._videos = camera, store, videos
        self.rules = rules
        self.evaluator = RuleEvaluator(camera.id, rules)
        keep_s = max(rule.clip_before_s for rule in (_MANUAL_RULE, *rules.values()))
        is_asked_for = any(rule.enabled and rule.wants_clip for rule in camera.settings.alerts.values())
        usual_mb = _MEMORY_MB if is_asked_for else _MEMORY_WITHOUT_RULES_MB
        self._history = History(keep_s, round(1e6 * (camera.settings.clip_memory_megabytes or usual_mb)))
        self._webhooks = {
            name: Webhook(rule.webhook.get_secret_value(), name)
            for name, rule in rules.items()
            if rule.webhook
        }
        self._clips: dict[str, ClipWriter] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._raised: Counter[str] = Counter()
        self._webhooks_lost: Counter[str] = Counter()
        self._checked_s: float | None = None
        """When the last result came, or the last check was made."""
        self._silent_s = 0.0
        self._is_closing = False

    def follow(self, report: Report, unix_us: int) -> list[Change]:
        """Take a window, and give the alerts that it raises."""
        history = self._history
        history.add(report, min((clip.cursor for clip in self._clips.values()), default=history.end))
        self._checked_s, self._silent_s = time.monotonic(), 0.0
        alerts = self.evaluator.judge(report.result, report.epoch, self._camera.settings)
        return [self._raise(alert | {"unix_us": unix_us}, self.rules[alert["name"]]) for alert in alerts]

    def check_silence(self, state: str, error: str | None) -> list[Change]:
        """Call several times a second, with the state that was last announced. Gives `blind` alerts."""
        now_s = time.monotonic()
        elapsed_s, self._checked_s = now_s - (self._checked_s or now_s), now_s
        if state != "streaming":
            self._silent_s = 0.0
            self._cut_clips(trouble := f"the camera {_FAULTS[state]}")
            fault = error and f"{trouble}: {error}"
        elif self._camera.live and self._silent_s > _HUNG_S:
            self._cut_clips(fault := "the camera gives no results")
        else:
            self._silent_s += (
                elapsed_s  # judged next time: if the loop itself was held up, results are waiting
            )
            return []
        alerts = self.evaluator.note_silence(elapsed_s, fault)
        return [self._raise(each | {"unix_us": _unix_us()}, self.rules[each["name"]]) for each in alerts]

    def save_clip(self) -> str:
        """Begin to save the last seconds, and give the id of the entry that lists them."""
        fields = {
            "camera": self._camera.id,
            "unix_us": _unix_us(),
            "name": MANUAL,
            "reason": "saved on request",
        }
        if latest := self._history.latest:
            fields |= {"seq": latest.result.seq, "t_us": latest.result.t_us}
        return str(self._raise(fields, _MANUAL_RULE)["alert_id"])

    def why_no_clip(self) -> str | None:
        """None if a clip can be begun now."""
        if self._is_closing:
            return "the daemon is stopping"
        if self._history.latest is None:
            return "the camera has sent nothing"
        return f"{MAX_OPEN_CLIPS} other clips are being saved" if len(self._clips) >= MAX_OPEN_CLIPS else None

    def statuses(self) -> dict[str, RuleStatus]:
        """How each rule stands, by its name."""
        return {
            name: RuleStatus(
                state=state,
                raised=self._raised[name],
                webhooks_lost=self._webhooks_lost[name],
                zone=self.rules[name].zone,
            )
            for name, state in self.evaluator.states().items()
        }

    async def close(self) -> None:
        """Finish the open clips with what they have, and give up videos and webhooks."""
        self._is_closing = True
        while self._clips:
            self._cut_clips("the daemon stopped")
            await asyncio.sleep(0.02)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _raise(self, fields: Change, rule: Rule) -> Change:
        name, camera = fields["name"], self._camera
        alert_id = self._store.new_id(name, fields["unix_us"])
        no_clip = self.why_no_clip() if rule.wants_clip else None
        has_clip = rule.wants_clip and not no_clip
        change = fields | {
            "alert_id": alert_id,
            "simulated": camera.simulated,
            "clip": f"{alert_id}.aedat4" if has_clip else None,
        }
        progress = {
            "saving": has_clip,
            "clip_problem": no_clip,
            "webhook": "sending" if rule.webhook else None,
        }
        alert = Alert.model_validate(change | progress)
        self._store.add(alert)
        self._raised[name] += 1
        logger.info("alert %s on %s: %s", name, camera.id, alert.reason)
        if rule.webhook:
            self._start(self._post(alert, change))
        if has_clip:
            clip = self._clips[alert_id] = ClipWriter(self._history, rule.clip_before_s, rule.clip_after_s)
            self._start(self._save(alert_id, clip))
        return change

    def _cut_clips(self, why: str) -> None:
        for clip in self._clips.values():
            clip.cut(why)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _post(self, alert: Alert, change: Change) -> None:
        is_sent = await self._webhooks[alert.name].post(change_json(change))
        self._webhooks_lost[alert.name] += not is_sent
        self._store.update(alert.alert_id, webhook="sent" if is_sent else "failed")

    async def _save(self, alert_id: str, clip: ClipWriter) -> None:
        try:
            await self._save_events(alert_id, clip)
        except Exception as error:  # whatever it is, the alert must not be listed as saving for ever
            problem = f"writing failed: {getattr(error, 'strerror', None) or error}"
            logger.warning("no clip is saved in %s; %s", self._store.folder, problem)
            self._store.update(alert_id, clip=None, saving=False, clip_problem=problem)
            return
        finally:
            del self._clips[alert_id]
        await self._store.prune()
        await self._save_video(alert_id, clip)
        await self._store.prune()

    async def _save_events(self, alert_id: str, clip: ClipWriter) -> None:
        store, sensor, name = self._store, self._camera.sensor, f"{alert_id}.aedat4"
        assert sensor is not None
        notes = Notes(lens=sensor.lens, simulated=self._camera.simulated)
        await store.on_disk(store.make_folder)
        await clip.save(RecordingFile(store.drafts / name, sensor, notes, store.max_bytes), store.on_disk)
        await store.on_disk(partial(store.publish, name))
        if problem := "; ".join(clip.problems) or None:
            logger.warning("the clip %s is not whole: %s", name, problem)
        before_s, after_s = (round(side_s, 3) for side_s in clip.span_s)
        store.update(alert_id, clip_before_s=before_s, clip_after_s=after_s, clip_problem=problem)

    async def _save_video(self, alert_id: str, clip: ClipWriter) -> None:
        store, name = self._store, f"{alert_id}.mp4"
        settings = FrontEndSettings(
            **{key: getattr(self._camera.settings, key) for key in FrontEndSettings.model_fields}
        )
        job = VideoJob(
            store.folder / f"{alert_id}.aedat4",
            store.drafts / name,
            clip.first_us or 0,
            settings,
            clip.results,
        )
        problem = "the daemon stopped" if self._is_closing else await self._videos.make(job)
        try:
            await store.on_disk(partial(job.video.unlink, True) if problem else partial(store.publish, name))
        except OSError as error:
            problem = problem or error.strerror
        if problem:
            logger.warning("the clip %s has no video: %s", job.clip.name, problem)
        store.update(alert_id, saving=False, video=None if problem else name, video_problem=problem)


def _unix_us() -> int:
    return time.time_ns() // 1000
