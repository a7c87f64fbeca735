"""`midge markers`: the tracker, and the pose of the bodies that carry its LEDs."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from midge import options
from midge.errors import InputError
from midge.job import Drawing, Job, Now, Options, Results, Setup, Table, Topic

if TYPE_CHECKING:
    from midge.events import Events

MARKERS = Table(
    "markers",
    "--out",
    topics=[Topic("/midge/markers", "cloud")],
    drawing=Drawing("rings", "Markers", "Blinks/s"),
    sends=["landing"],
)
POSES = Table(
    "poses",
    "--poses",
    topics=[Topic("/midge/poses/{body}", "pose", ("x", "y", "z", "qx", "qy", "qz", "qw"))],
    drawing=Drawing("places", "Bodies", "Poses/s", column="body"),
    sends=["landing", "position"],
)
_LISTED = 20
_WITHHELD = {
    "ambiguous": "ambiguous (the body is too flat or too far away)",
    "misfit": "did not fit (check position_m, the ids and the camera)",
}


class Markers(Job):
    takes, tables, on_board, demo = "events", (MARKERS, POSES), True, "midge.markers.demo"
    options: ClassVar[Options] = {
        "--codes": {"metavar": "FILE", "help": "the markers' patterns, as TOML (default: the built-in book)"},
        "--prophesee": {"action": "store_true", "help": "read Prophesee's code instead of the built-in book"},
        "--no-learn": {"dest": "learn", "action": "store_false", "help": "ignore patterns that are not registered"},
        "--mains": {"choices": ["auto", "none"], "help": "auto ignores lamps at 100 and 120 Hz (default: auto)"},
        **options.window(75),
        **options.camera("turns on the pose of the bodies in --codes"),
    }

    def __init__(
        self,
        setup: Setup,
        codes: str | None = None,
        camera: str | None = None,
        fov: float | None = None,
        **tracking: Any,
    ) -> None:
        from midge.markers.tracker import ROW_DTYPE, MarkerTracker

        if not tracking.get("learn", True):
            options.refuse_idle("with --no-learn, since lamps are only ever learned", mains=tracking.get("mains"))
        source, self._wanted = setup.source, setup.wanted
        self._tracker = MarkerTracker(source.width, source.height, codes, board=setup.board, **tracking)
        self.camera, self.inputs = options.open_camera(source, camera, fov, frames=False), [codes, camera]
        self.dtypes, self._estimator, self._blinks = {MARKERS.name: ROW_DTYPE}, None, 0
        if POSES.name in setup.wanted and not self.camera:
            raise InputError("--poses needs the camera's calibration: add --camera FILE, or --fov DEG")
        if self.camera and (POSES.name in setup.wanted or any(marker.body for marker in self._tracker.markers)):
            from midge.markers.pose.estimator import PoseEstimator

            self._estimator = PoseEstimator(self.camera, self._tracker.markers)
            self.dtypes |= {POSES.name: self._estimator.dtype}
        elif not set(setup.wanted) & set(POSES.sends):
            options.refuse_idle("without --send, or a body in --codes", camera=camera, fov=fov)

    def process(self, packet: "Events", now: Now) -> Results:
        return self._with_poses(self._tracker.process(packet, until_us=now.until_us))

    def flush(self) -> Results:
        return self._with_poses(self._tracker.flush())

    def _with_poses(self, rows: Any) -> Results:
        self._blinks += len(rows)
        return {MARKERS.name: rows} | ({POSES.name: self._estimator.process(rows)} if self._estimator else {})

    def pattern_us(self, track_id: int) -> Sequence[int]:
        return self._tracker.pattern_us(track_id)

    def routes(self, send: str, target: str | None, url: str | None) -> Sequence[tuple[int | str | None, str]]:
        """A codes file's URLs are used only for positions."""
        markers = self._tracker.markers
        chosen: int | str | None = target
        if target is not None and target not in {marker.body for marker in markers}:
            chosen = int(target) if re.fullmatch(r"-?\d{1,10}", target) else None
            if chosen is None or (chosen >= 0 and chosen not in {marker.id for marker in markers}):
                raise InputError(f"--target {target} is neither a registered id nor a body in the codes file")
        if (isinstance(chosen, str) or send == "position") and not self.camera:
            raise InputError("a body's pose needs --camera FILE or --fov DEG")
        if url:
            return [(chosen, url)]
        named = (marker for marker in markers if send == "position" and chosen in (None, marker.body))
        return list({marker.body: marker.mavlink for marker in named if marker.mavlink}.items())

    def summary(self) -> list[str]:
        tracks = self._tracker.tracks()
        found = f"{len(tracks):,} marker{'s' * (len(tracks) != 1)}"
        lines = [f"{found}, {self._blinks:,} blinks in {self._tracker.events_in:,} events"]
        if len(tracks) and MARKERS.name not in self._wanted:
            lines.append(f"{'id':>6} {'x':>8} {'y':>8} {'radius':>7} {'period_us':>10}  last seen")
            for track in tracks[:_LISTED]:
                place = f"{track['x']:8.1f} {track['y']:8.1f} {track['radius']:7.1f} {track['period_us']:10.0f}"
                lines.append(f"{track['id']:6} {place}  {track['age_us'] / 1000:.1f} ms before the end")
            lines += [f"and {len(tracks) - _LISTED:,} more; --out writes them all"] * (len(tracks) > _LISTED)
        for body, counts in self._estimator.outcomes().items() if self._estimator else ():
            seen = (
                f"{counts['reported']:,} poses" if any(counts.values()) else "4 of its LEDs were never in view at once"
            )
            withheld = [f"{counts[outcome]:,} more {why}" for outcome, why in _WITHHELD.items() if counts[outcome]]
            lines.append(f"{body}: {'; '.join([seen, *withheld])}")
        return lines


JOB = Markers
