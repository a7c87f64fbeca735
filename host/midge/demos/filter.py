"""The labeling filter on an LED's bursts in sensor noise."""

import numpy as np

from midge.board.link import Board
from midge.demos import Score
from midge.events import from_columns
from midge.labeling.filter import LabelingFilter

WIDTH, HEIGHT, DURATION_US = 346, 260, 100_000
LED_X, LED_Y, LED_SIDE_PX = 170, 120, 5
EDGE_US, JITTER_US = 500, 20
NOISE_COUNT = 30_000


def run(board: Board) -> Score:
    random = np.random.default_rng(0)
    edge, down, right = np.indices((DURATION_US // EDGE_US, LED_SIDE_PX, LED_SIDE_PX)).reshape(3, -1)
    led_t_us = (edge + 1) * EDGE_US + random.normal(0, JITTER_US, len(edge)).astype(int)
    noise = random.integers(0, (DURATION_US, WIDTH, HEIGHT, 2), (NOISE_COUNT, 4)).T
    events = from_columns(*np.concatenate([[led_t_us, LED_X + right, LED_Y + down, edge % 2], noise], axis=1))
    labeling = LabelingFilter(WIDTH, HEIGHT, board=board)
    kept = np.concatenate([labeling.process(np.sort(events, order="t")), labeling.flush()])
    from_led = np.isin(kept, events[: len(edge)])
    figures = {
        "of the LED's events kept": f"{from_led.sum() / len(edge):.1%}",
        "of the noise removed": f"{1 - (~from_led).sum() / NOISE_COUNT:.1%}",
    }
    return Score("filter", "a 1 kHz LED in sensor noise", figures)
