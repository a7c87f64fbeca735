"""`midge intruders`."""

import logging
from typing import TYPE_CHECKING, ClassVar

from midge import options
from midge.job import Drawing, Job, Now, Options, Results, Setup, Table, Topic

if TYPE_CHECKING:
    from midge.events import Events

log = logging.getLogger(__name__)
BOXES = Table(
    "intruders", "--out", topics=[Topic("/midge/intruders", "cloud")], drawing=Drawing("boxes", "Intruders", "Boxes/s")
)
_LISTED = 20
_NOTICE_EVERY_US = 1_000_000


class Intruders(Job):
    takes, tables, demo = "events", (BOXES,), "midge.intruders.demo"
    options: ClassVar[Options] = {
        "--gamma": {
            "type": float,
            "metavar": "G",
            "help": "the share of the events to use (default: 1). With a camera it drops if it must, to keep up",
        },
        "--preset": {"choices": ["default", "paper"], "help": "paper runs the paper's scheme alone"},
        "--seed": {"type": int, "metavar": "N", "help": "of the sampling by --gamma (default: 0)"},
        "--no-gyro": {"action": "store_true", "help": "ignore the recording's gyro"},
    }

    def __init__(
        self,
        setup: Setup,
        gamma: float = 1.0,
        preset: str = "default",
        seed: int | None = None,
        no_gyro: bool | None = None,
    ) -> None:
        from midge.intruders.monitor import IntruderMonitor
        from midge.intruders.packets import ROW_DTYPE

        source = setup.source
        imu = () if no_gyro else source.imu()
        self._monitor = IntruderMonitor(
            source.width, source.height, gamma, preset=preset, seed=seed or 0, imu=imu, keep_up=source.is_device
        )
        if gamma == 1 and not source.is_device:
            options.refuse_idle("while every event is used; add --gamma, below 1", seed=seed)
        if preset == "paper":
            options.refuse_idle("with --preset paper, which uses no gyro", no_gyro=no_gyro)
        self.dtypes, self._gamma, self._lists = {BOXES.name: ROW_DTYPE}, gamma, BOXES.name not in setup.wanted
        self._boxes = self._notice_due_us = 0
        self._spans: dict[int, list[tuple[int, float, float]]] = {}  # the first and last rows of the first few ids

    def process(self, packet: "Events", now: Now) -> Results:
        monitor = self._monitor
        rows = monitor.process(packet, until_us=now.until_us, behind_us=now.behind_us)
        self._boxes += len(rows)
        for t_us, number, x, y, *_ in rows.tolist() if self._lists else ():
            if number in self._spans or len(self._spans) < _LISTED:
                self._spans.setdefault(number, [(t_us, x, y)] * 2)[1] = t_us, x, y
        if monitor.gamma < self._gamma and now.until_us is not None and now.until_us >= self._notice_due_us:
            self._notice_due_us = now.until_us + _NOTICE_EVERY_US
            log.warning("shedding %.0f%% of the events to keep up", 100 * (1 - monitor.gamma))
        return {BOXES.name: rows}

    def summary(self) -> list[str]:
        count, shed_share = self._monitor.intruders_seen, self._monitor.shed_share
        found = f"{count:,} intruder{'s' * (count != 1)}, {self._boxes:,} boxes in {self._monitor.events_in:,} events"
        lines = [found + f", of which {shed_share:.1%} were shed" * (shed_share > 0)]
        if self._spans:
            lines.append(f"{'id':>6} {'first t_us':>17} {'seconds':>8}  from x, y   to x, y")
            for number, ((start_us, *start), (end_us, *end)) in self._spans.items():
                places = "  ".join(f"{x:4.0f}, {y:4.0f}" for x, y in (start, end))
                lines.append(f"{number:6} {start_us:17} {(end_us - start_us) / 1e6:8.2f}  {places}")
            lines += [f"and {count - _LISTED:,} more; --out writes them all"] * (count > _LISTED)
        return lines


JOB = Intruders
