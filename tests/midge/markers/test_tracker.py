"""What the tracker does with simulated LEDs."""

from dataclasses import replace

import numpy as np
import pytest

from midge.codes import Marker, code_book, codes_toml, prophesee_book
from midge.events import from_columns
from midge.sim.markers import circle, old_sensor, orbits, unknown_markers
from midge.sim.sensor import Sensor
from tests.midge.markers.scenes import BOOK, SENSOR, check, led, merged, rows_of, scene_of


def test_128_leds_from_the_built_in_book():
    check(orbits(BOOK[::8], Sensor(1280, 720), 60_000, radius_px=(1, 4)))


@pytest.mark.parametrize(("count", "unit_us"), [(1024, 200), (16, 200), (200, 300)])
def test_a_written_book_is_read_in_one_period(tmp_path, count, unit_us):
    book = code_book(count, unit_us)
    (tmp_path / "codes.toml").write_text(codes_toml(book))
    scene = scene_of(*(led(book[-1 - n], 20 + 30 * n, phase=n / 5, since_us=5000) for n in range(5)))
    check(scene, delay_ms=1.2 * sum(book[0].pattern_us) / 1000, codes=tmp_path / "codes.toml")


def test_a_slow_book_suits_an_old_sensor():
    book = code_book(unit_us=600)
    check(orbits(book[::300], old_sensor(160, 120), 300_000), delay_ms=14, codes=book)


def test_prophesees_code_is_read_on_request():
    assert np.add(*np.reshape(prophesee_book()[0b1101].pattern_us, (-1, 2)).T).tolist()[:6] == [
        800,
        600,
        400,
        600,
        600,
        400,
    ]
    scene = scene_of(*(led(prophesee_book()[number], 20 + number / 2) for number in (0, 77, 160, 255)))
    check(scene, delay_ms=12, prophesee=True)
    assert (rows_of(scene.events())["id"] < 0).all()


@pytest.mark.parametrize("speed_px_s", [5000, 12_000])
def test_fast_leds_and_their_velocity(speed_px_s):
    rows = check(scene_of(replace(led(BOOK[3]), path=circle(300, 300, 250, speed_px_s)), sensor=Sensor(600, 600)), 0.4)
    errors = np.abs(np.hypot(rows["vx"], rows["vy"])[20:] / speed_px_s - 1)
    assert np.quantile(errors, 0.98) <= 0.03 and errors.max() <= 0.07


@pytest.mark.parametrize("clock_error", [-0.005, 0.005])
def test_clock_error_shows_in_the_period(clock_error):
    rows = check(scene_of(led(BOOK[900], clock_error=clock_error), duration_us=200_000))
    assert rows["period_us"][-1] == pytest.approx(4000 * (1 + clock_error), abs=6)
    assert len(rows) > 0.97 * 200_000 / 500


@pytest.mark.parametrize(
    "markers", [BOOK[10:12], [Marker(-1, (700, 1600)), Marker(-2, (500, 400, 300, 2000))]], ids=["book", "learned"]
)
@pytest.mark.parametrize("speed_px_s", [150, 1000])
def test_ids_survive_a_head_on_crossing(markers, speed_px_s):
    one, other = led(markers[0], 50, vx=speed_px_s), led(markers[1], 110, vx=-speed_px_s, phase=0.8)
    check(scene_of(one, other, duration_us=max(60_000_000 // speed_px_s, 100_000)), rms_px=0.4, delay_ms=15)


@pytest.mark.parametrize("marker", [BOOK[77], Marker(-1, (900, 1400))], ids=["book", "learned"])
def test_an_id_survives_occlusion_and_leaving_the_view(marker):
    wanderer = replace(led(marker, hidden_us=[(90_000, 130_000)]), path=circle(80, 20, 50, 700))
    rows = check(scene_of(wanderer, duration_us=600_000), rms_px=0.35, delay_ms=15)
    assert set(rows["id"]) == {marker.id}


def test_a_shaken_camera_and_a_bounce():
    shaken = replace(led(BOOK[1]), path=lambda t: (40 + 15 * np.sin(t / 8000), 60 + 8 * np.sin(t / 5000)))
    bouncing = replace(led(BOOK[2]), path=lambda t: (120, 10 + np.abs(t % 60_000 - 30_000) / 500))
    check(scene_of(shaken, bouncing, duration_us=200_000), rms_px=0.4)


@pytest.mark.parametrize("successor", [BOOK[6], BOOK[700]])
def test_an_led_that_changes_its_code_changes_its_id(successor):
    rows = rows_of(scene_of(led(BOOK[5], hidden_us=[(50_000, 10**6)]), led(successor, since_us=50_000)).events())
    assert set(rows["id"][rows["t_us"] < 50_000]) == {5}
    assert set(rows["id"][rows["t_us"] > 65_000]) == {successor.id}


@pytest.mark.parametrize("marker", [BOOK[40], Marker(-1, (500, 1000))], ids=["book", "learned"])
def test_a_reflection_never_takes_the_track_even_while_the_led_is_hidden(marker):
    reflection = led(marker, y=90, radius_px=2.2, contrast=8)
    rows = rows_of(scene_of(led(marker, y=40, hidden_us=[(40_000, 80_000)]), reflection, duration_us=150_000).events())
    assert rows["y"] == pytest.approx(40, abs=0.5)
    assert set(rows["id"]) == {marker.id}
    assert rows["t_us"][-1] > 148_000


def test_a_reflection_that_was_seen_first_gives_way_to_the_led():
    scene = scene_of(led(BOOK[40], y=40, since_us=30_000), led(BOOK[40], y=90, radius_px=2, contrast=8))
    rows = rows_of(scene.events())
    assert rows["y"][rows["t_us"] > 36_000] == pytest.approx(40, abs=0.5)


def test_missed_extra_and_displaced_blinks_give_no_other_id():
    random, leds = np.random.default_rng(0), []
    for place, marker in enumerate(BOOK[::32]):
        whole = led(marker, 10 + place % 8 * 20, 15 + place // 8 * 30)
        pulses = whole.edges_us.reshape(-1, 2)[:200].copy()
        faulty = np.arange(place % 8, 200, 19)
        if place % 3 == 0:
            pulses = np.delete(pulses, faulty, 0)
        elif place % 3 == 1:
            pulses[faulty] += random.choice([-100, 100], (len(faulty), 1))
        else:
            roomy = faulty[pulses[faulty + 1, 0] - pulses[faulty, 0] >= 590]
            pulses = np.concatenate([pulses, pulses[roomy] + 300])
        leds.append(replace(whole, edges_us=np.sort(pulses.ravel())))
    scene = scene_of(*leds, duration_us=90_000)
    accuracy = scene.score(rows_of(scene.events(), learn=False))
    assert accuracy.wrong_rows == 0
    assert accuracy.coverage > 0.97


def test_patterns_that_differ_only_in_duty_or_in_one_late_gap():
    patterns = [(400, 1600), (1500, 500), (300, 700), (300, 700) * 4 + (300, 1200), (20_000, 30_000)]
    markers = [Marker(number, pattern_us) for number, pattern_us in enumerate(patterns)]
    scene = scene_of(*(led(marker, 20 + 30 * marker.id) for marker in markers), duration_us=300_000)
    rows = rows_of(scene.events(), codes=markers)
    assert set(rows["id"]) == set(range(5))
    assert scene.score(rows).wrong_rows == 0


@pytest.mark.parametrize("hz", [50, 90, 135, 700, 2000])
@pytest.mark.parametrize("duty", [0.2, 0.5, 0.8])
def test_a_square_wave_is_learned(hz, duty):
    marker = Marker(-1, (duty * 1e6 / hz, (1 - duty) * 1e6 / hz))
    rows = rows_of(scene_of(led(marker, 40, vx=200), duration_us=200_000).events())
    assert set(rows["id"]) == {-1}
    assert rows["period_us"] == pytest.approx(1e6 / hz, rel=0.01)
    assert len(rows) >= 0.18 * hz - 3


def test_several_pulses_a_period_are_learned_beside_the_book():
    markers = [*unknown_markers(7), BOOK[9]]
    scene = orbits(markers, Sensor(320, 240), 400_000)
    assert len(set(check(scene, delay_ms=15)["id"])) == 8
    assert set(rows_of(scene.events(), scene.sensor, learn=False)["id"]) == {9}


@pytest.mark.parametrize("hz", [100, 120])
def test_lamps_are_markers_only_on_request(hz):
    lamp = Marker(-1, (0.6e6 / hz, 0.4e6 / hz))
    events = scene_of(led(lamp, 40, radius_px=8), led(lamp, 110, radius_px=4), duration_us=200_000).events()
    assert len(rows_of(events)) == 0
    rows = rows_of(events, mains="none")
    assert set(rows["id"]) == {-1, -2}
    assert rows["period_us"] == pytest.approx(1e6 / hz, rel=0.01)


def test_hot_pixels_moving_stripes_and_steady_lights_are_no_markers():
    beat_us = np.arange(0, 100_000, 500)
    hot = from_columns(beat_us, np.full(200, 150), np.full(200, 110), np.arange(200) % 2)
    edge, column, row = np.indices((12, 100, 30)).reshape(3, -1)
    stripes = from_columns(edge * 3000 + column * 600, column, row, edge % 2)
    lights = [led(Marker(0, (10**6, 10)), 0, y, speed, phase=0) for y, speed in ((50, 1000), (75, 2000), (100, 8000))]
    assert len(rows_of(merged(hot, stripes, scene_of(*lights, sensor=replace(SENSOR, hot_pixels=50)).events()))) == 0


def test_a_pattern_of_two_pulses_is_never_misnamed_by_a_late_start_or_a_missed_blink():
    markers = [Marker(4 * a + b, (450, 450 * (b + 1), 900, 1125 + 450 * a)) for a in range(4) for b in range(4)]
    leds = []
    for place in range(48):
        whole = led(markers[place // 3], 10 + place % 8 * 20, 10 + place // 8 * 20, phase=place * 0.37 % 1)
        pulses = whole.edges_us.reshape(-1, 2)
        leds.append(replace(whole, edges_us=np.delete(pulses, 1 + place % 4, 0).ravel()))
    for third in range(3):
        scene = scene_of(*leds[third::3], duration_us=40_000)
        assert scene.score(rows_of(scene.events(), codes=markers)).wrong_rows == 0


def test_a_code_too_fast_for_the_sensor_is_not_learned_as_a_stranger():
    scene = orbits(BOOK[::128], old_sensor(320, 240), 200_000)
    assert scene.score(rows_of(scene.events(), scene.sensor)).wrong_rows < 0.01


def test_a_stranger_near_a_registered_frequency_is_learned_as_itself():
    known = Marker(3, (500, 500))
    check(scene_of(led(known, 40), led(Marker(-1, (520, 520)), 120)), delay_ms=15, codes=[known])


def test_an_led_that_suddenly_dims_is_soon_found_again():
    bright, dim = led(BOOK[8], radius_px=6, hidden_us=[(50_000, 10**6)]), led(BOOK[8], radius_px=1.5, since_us=50_000)
    rows = rows_of(scene_of(bright, dim).events())
    assert set(rows["id"]) == {8}
    assert np.diff(rows["t_us"], append=100_000).max() < 10_000


def with_pulses(whole, change):
    return replace(whole, edges_us=change(whole.edges_us.reshape(-1, 2).copy()).ravel())


@pytest.mark.parametrize("learn", [True, False])
def test_a_faint_code_is_read_though_no_period_is_seen_whole(learn):
    faint = [led(BOOK[1023 - 4 * n * n * n], 20 + 25 * n, radius_px=1.5) for n in range(6)]
    scene = scene_of(*(with_pulses(one, lambda pulses: pulses[np.arange(len(pulses)) % 9 > 1]) for one in faint))
    rows = check(scene, delay_ms=15, learn=learn)
    assert np.array_equal(rows, rows_of(scene.events()))


@pytest.mark.parametrize("fault", ["late", "missed"])
def test_a_square_wave_with_a_bad_start_is_learned_as_itself(fault):
    def spoil(pulses):
        if fault == "missed":
            return np.delete(pulses, [4, 9], 0)
        pulses[[3, 7, 11]] += [[42.5], [85], [42.5]]
        return pulses

    rows = rows_of(scene_of(with_pulses(led(Marker(-1, (450, 550))), spoil)).events())
    assert set(rows["id"]) == {-1}
    assert rows["period_us"] == pytest.approx(1000, rel=0.01)


def test_two_like_patterns_that_change_places_unseen_keep_their_ids():
    def jumper(marker, before, after):
        return replace(
            led(marker, hidden_us=[(50_000, 100_000)]), path=lambda t: (np.where(t < 75_000, before, after), 60)
        )

    one, other = jumper(Marker(-1, (2600, 690)), 40, 120), jumper(Marker(-2, (2250, 1100)), 120, 40)
    check(scene_of(one, other, duration_us=200_000), delay_ms=15)


def test_pulses_that_barely_differ_keep_their_id_whether_or_not_they_are_told_apart():
    before = led(Marker(-1, (2300, 1100, 1600, 1800)), hidden_us=[(50_000, 10**6)])
    after = led(Marker(-1, (2200, 1200, 1700, 1700)), since_us=100_000)
    rows = rows_of(scene_of(before, after, duration_us=150_000).events())
    assert set(rows["id"]) == {-1}
    assert rows["t_us"][-1] > 140_000


@pytest.mark.parametrize("marker", [BOOK[40], Marker(-1, (700, 900))], ids=["book", "learned"])
def test_a_dim_reflection_that_is_answered_late_stays_silent(marker):
    late = with_pulses(led(marker, y=90, radius_px=2), lambda pulses: pulses + 200)
    rows = rows_of(scene_of(led(marker, y=40, hidden_us=[(50_000, 80_000)]), late).events())
    assert rows["y"] == pytest.approx(40, abs=0.5)


def test_leds_in_step_with_unlike_duties_are_no_reflections():
    one, other = led(Marker(-1, (350, 350)), 40, phase=0), led(Marker(-2, (540, 160)), 120, phase=0, radius_px=2.4)
    check(scene_of(one, other), delay_ms=15)


def test_a_track_does_not_ride_away_on_the_led_that_it_crossed():
    """The small LED goes dark under the large one, on whose blinks six of its own eight fall."""
    small = led(BOOK[762], 60, vx=300, phase=0, radius_px=2.5, hidden_us=[(40_000, 10**6)])
    large = with_pulses(led(BOOK[762], 48, vx=600, phase=0), lambda pulses: pulses[np.arange(len(pulses)) % 4 != 3])
    thinned = Marker(5000, tuple(np.diff(large.edges_us[:13]).astype(int).tolist()))
    rows = rows_of(scene_of(small, large, duration_us=120_000).events(), codes=[BOOK[762], thinned])
    assert set(rows["id"]) == {762, 5000}
    assert rows["t_us"][rows["id"] == 762].max() < 55_000


@pytest.mark.parametrize(("px_per_ms", "back_us"), [(0.25, 70_000), (0.5, 60_000)], ids=["stolen", "swapped"])
def test_an_id_returns_to_its_led_from_one_whose_blinks_include_its_own(px_per_ms, back_us):
    def path(y_of_ms):
        return lambda t: (60 + 0.0003 * t, 60 + y_of_ms(t / 1000))

    slow, fast = Marker(1, (500, 2500)), Marker(2, (500, 500))
    leaving = led(slow, phase=0, radius_px=2.5, hidden_us=[(45_000, back_us)])
    leaving = replace(leaving, path=path(lambda ms: np.maximum(ms - 45, 0) / 2))
    coming = replace(led(fast, phase=0), path=path(lambda ms: np.minimum(ms - 40, 0) * px_per_ms))
    rows = rows_of(scene_of(leaving, coming, duration_us=130_000).events(), codes=[slow, fast])
    late = rows[(rows["id"] == 1) & (rows["t_us"] > 95_000)]
    assert len(late) > 10
    assert (late["y"] > 80).all()
