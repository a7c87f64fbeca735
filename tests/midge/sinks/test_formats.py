import faery
import numpy as np
import pytest

import midge
from midge.sinks import EVENT_FORMATS, open_events, open_rows
from tests.midge.sources import samples


@pytest.mark.parametrize("suffix", EVENT_FORMATS)
@pytest.mark.parametrize("count", [0, 1, 70_000])
@pytest.mark.parametrize("start_us", [0, 1_700_000_000_000_000])
def test_events_read_back_identically(tmp_path, suffix, count, start_us):
    events, path = samples.random_events(70_000, start_us=start_us)[:count], tmp_path / f"a{suffix.upper()}"
    with open_events(path, 346, 260) as sink:
        for packet in np.array_split(events, 3):
            sink.write(packet)
    recording = midge.read(path)
    assert np.array_equal(recording.events(), events)
    assert suffix == ".csv" or (recording.width, recording.height) == (346, 260)
    assert list(tmp_path.iterdir()) == [path]


def test_other_libraries_read_the_events(tmp_path):
    events = samples.random_events()
    for suffix in EVENT_FORMATS:
        with open_events(tmp_path / f"a{suffix}", 240, 180) as sink:
            sink.write(events)
    with np.load(tmp_path / "a.npz") as arrays:
        assert all(np.array_equal(arrays[name], events[name]) for name in "txyp") and arrays["width"] == 240
    assert faery.events_stream_from_file(tmp_path / "a.aedat4").to_array().tobytes() == events.tobytes()
    assert (tmp_path / "a.csv").read_text() == "t,x,y,p\n" + "".join(
        "{},{},{},{}\n".format(*e) for e in events.tolist()
    )


def test_rows_on_standard_output(capsys):
    dtype = [("id", "i8"), ("u", "u8"), ("x", "f4"), ("s", "f8"), ("body", "U8"), ("ok", "?")]
    rows = [
        (-(2**63), 2**64 - 1, 0.1, np.nan, 'a,"é"', True),
        (0, 100, np.nan, -1e-7, "", False),
        (-10, 0, 2, 1, "b", 1),
    ]
    with open_rows("-", dtype) as sink:
        sink.write(np.array(rows, dtype))
    assert capsys.readouterr().out.splitlines() == [
        "id,u,x,s,body,ok",
        '-9223372036854775808,18446744073709551615,0.1,,"a,""é""",1',
        "0,100,,-1e-07,,0",
        "-10,0,2.0,1.0,b,1",
    ]


@pytest.mark.parametrize(
    ("name", "width", "start_us", "message"),
    [("a.h5", 240, 0, ".aedat4, .npz"), ("a.npz", 239, 0, "outside"), ("a.aedat4", 240, -500, "negative")],
)
def test_refusals_leave_nothing(tmp_path, name, width, start_us, message):
    with pytest.raises(midge.InputError, match=message), open_events(tmp_path / name, width, 180) as sink:
        sink.write(samples.random_events(start_us=start_us))
    assert not list(tmp_path.iterdir())
