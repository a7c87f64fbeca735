import numpy as np
import pytest

import midge
from midge._packets import parse_rows
from tests.midge.sources import samples

EVENTS = samples.random_events(60)


def lines(template, events=EVENTS):
    return "".join(
        template.format(
            t=t, x=x, y=y, p=p, s=f"{t // 10**6}.{t % 10**6:06}", ms=t / 1000, ns=t * 1000, sign=2 * p - 1, on=bool(p)
        )
        + "\n"
        for t, x, y, p in events.tolist()
    )


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return midge.read(tmp_path / "a.csv", **options)

    return write_and_read


FORMS = {
    "rpg": lines("{s} {x} {y} {p}"),
    "metavision": lines("{x},{y},{p},{t}"),
    "x y t p": lines("{x} {y} {t} {sign}"),
    "header in any order": "Polarity,Y,Timestamp,X\n" + lines("{p},{y},{t},{x}"),
    "milliseconds": "Time (ms);x [px];y [px];p\n" + lines("{ms};{x};{y};{p}"),
    "nanoseconds": "t_ns\tx\ty\tp\n" + lines("{ns}\t{x}\t{y}\t{sign}"),
    "a line of units": "t,x,y,p\nms,px,px,-\n" + lines("{ms},{x},{y},{p}"),
    "spaces between thousands": "t;x;y;p\n" + lines("{t:_};{x};{y};{p}").replace("_", "\u202f"),
    "a padded size below the header": "# t,x,y,p\n240,180,,\n" + lines("{t},{x},{y},{p}"),
    "ts is not seconds": "ts,x,y,p\n" + lines("{t},{x},{y},{p}"),
    "commented header": "# t [s] x y p\n" + lines("  {s}   {x} {y} {p} "),
    "decimal commas": "t;x;y;p\n" + lines("{s};{x};{y};{p}").replace(".", ","),
    "quoted decimal commas": lines('"{s}",{x},{y},{p}').replace(".", ","),
    "booleans": "t,x,y,on\n" + lines("{t}, {x}, {y}, {on}"),
    "quotes": '"t","x","y","p"\n' + lines('"{t}","{x}","{y}","{p}"'),
    "windows": "\ufeff" + ("t,x,y,p\n" + lines("{t},{x},{y},{p}")).replace("\n", "\r\n"),
    "titles": "Flight 3, 12 May 2024\n\n,,,\nt,x,y,p\n" + lines("{t},{x},{y},{p}"),
    "comments and empty rows": lines("{t};{x};{y};{p} # fine\n;;;\n\n% note"),
    "other columns": ",t,note,x,y,p\n" + lines('7,{t},"a, b",{x},{y},{p}'),
    "trailing separator": lines("{t},{x},{y},{p},"),
    "numpy's savetxt": lines("{t:.18e} {x:.18e} {y:.18e} {p:.18e}"),
    "no last line break": lines("{t},{x},{y},{p}").rstrip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, form, caplog):
    recording = read(FORMS[form])
    assert np.array_equal(recording.events(), EVENTS) and (recording.width, recording.height) == (240, 180)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(("header", "time"), [("", "{s}"), ("", "{s}000"), ("t_ns x y p\n", "{ns}")])
def test_times_since_1970_are_exact_over_many_blocks(read, header, time):
    events = samples.random_events(25_000, start_us=1_768_939_993_000_000)
    assert np.array_equal(read(header + lines(time + " {x} {y} {p}", events)).events(), events)


def test_a_size_line(read):
    recording = read("346 260\n" + FORMS["rpg"])
    assert (recording.width, recording.height, recording.size_inferred) == (346, 260, False)
    assert np.array_equal(recording.events(), EVENTS)


@pytest.mark.parametrize(
    ("text", "flag", "options", "first"),
    [
        ("5,7,1,0\n6,7,0,1\n", "--columns", {"columns": "x,y,p,t"}, (0, 5, 7, 1)),
        ("9,5,7,1,3\n", "--columns", {"columns": "_,t,x,y,p"}, (5, 7, 1, 1)),
        ("when,x,y,p\n9,5,7,1\n", "--columns", {"columns": "t_ms,x,y,p"}, (9000, 5, 7, 1)),
        ("1700000000000001000 5 7 1\n", "--time-unit ns", {"time_unit": "ns"}, (1700000000000001, 5, 7, 1)),
        ("3.811;5;7;1\n", "--time-unit s", {"time_unit": "s"}, (3_811_000, 5, 7, 1)),
        ("1 5 7 1\n" * 1500 + "1.5 5 7 1\n", "--time-unit s", {"time_unit": "s"}, (10**6, 5, 7, 1)),
    ],
    ids=range(6),
)
def test_ambiguity_names_the_flag_that_settles_it(read, text, flag, options, first):
    with pytest.raises(midge.InputError, match=flag):
        read(text).events()
    assert read(text, **options).events()[0].tolist() == first


@pytest.mark.parametrize("bad", ["0.5,x,3,1", "0.5,2,3", "0.5,2,3,1,9", "nan,2,3,1", "#N/A,2,3,1", ",2,3,1"])
@pytest.mark.parametrize("before", [1, 30_000])
def test_a_bad_row_is_named_by_line(read, bad, before):
    with pytest.raises(midge.InputError, match=f"a.csv: line {before + 2} "):
        read("t,x,y,p\n" + "0.25,2,3,1\n" * before + bad + "\n0.75,2,3,1\n").events()


def test_a_bad_first_row_is_not_taken_for_a_title(read):
    with pytest.raises(midge.InputError, match="line 1 "):
        read("oops,2,3,1\n" + FORMS["trailing separator"].replace(",\n", "\n")).events()


@pytest.mark.parametrize(("header", "bad"), [("t,x,y,p\n", "5,?,?,1"), ("t,x,y,p\n", "5,,,"), ("\n", "5,nan,nan,1")])
def test_nor_is_one_with_several_bad_values(read, header, bad):
    with pytest.raises(midge.InputError, match=r"line 2 .*(is not a number|is missing)"):
        read(f"{header}{bad}\n" + lines("{t},{x},{y},{p}")).events()


def test_microseconds_in_another_encoding_do_not_pass_for_seconds(tmp_path):
    (tmp_path / "a.csv").write_text("t [µs],x,y,p\n" + lines("{t},{x},{y},{p}"), encoding="cp1252")
    with pytest.raises(midge.InputError, match="save it as UTF-8"):
        midge.read(tmp_path / "a.csv")


@pytest.mark.parametrize("row", ["5,-1,3,1", "5,65540,3,1", "5,2.5,3,1"])
def test_impossible_coordinates(read, row):
    with pytest.raises(midge.InputError, match=r"outside|whole"):
        read(f"t,x,y,p\n{row}\n").events()


def test_a_last_line_cut_short(read, caplog):
    assert np.array_equal(read(FORMS["rpg"][:-5]).events(), EVENTS[:-1])
    assert "cut short" in caplog.text


def test_the_fast_parser_agrees_with_python_or_declines():
    rng = np.random.default_rng(0)
    decimals = [f"{rng.integers(-(10**size), 10**size)}.{rng.integers(10**9):09}" for size in (0, 3, 6, 10) * 2000]
    integers = rng.integers(-(10**18) + 1, 10**18, len(decimals))
    rows = np.empty((len(decimals), 2), np.int64)
    text = "".join(f"{decimal};{integer}\n" for decimal, integer in zip(decimals, integers, strict=True))
    assert parse_rows(text.encode(), ord(";"), b"\1\0", rows) == len(rows)
    assert rows[:, 0].view(float).tolist() == list(map(float, decimals)) and np.array_equal(rows[:, 1], integers)
    for line in ("1;2", "1;2.5\n", "1.;2\n", "1;\n", "1;2;3\n", "1e3;2\n", "1;" + "9" * 19 + "\n", "1;2\n" * 2, "\n"):
        assert parse_rows(line.encode(), ord(";"), b"\1\0", rows[:1]) == -1, line
