import io

import numpy as np
import pytest
from pydantic import ValidationError

from evlive.drivers import SourceError
from evlive.drivers.files import FileSettings
from evlive.drivers.files.columns import find_roles
from evlive.drivers.files.text_table import TextTable
from tests.drivers.files.samples import Played, random_events

EVENTS = random_events(300, start_us=1_234_567)


def write(tmp_path, header, row, footer="", events=EVENTS):
    rows = (
        row.format(
            t=t, x=x, y=y, p=p, s=t / 1e6, ms=t / 1e3, sign=2 * p - 1, on=bool(p), i=index,
            comma_s=f"{t / 1e6:.6f}".replace(".", ","),
        )
        for index, (t, x, y, p) in enumerate(events.tolist())
    )  # fmt: skip
    (tmp_path / "file").write_bytes((header + "".join(rows) + footer).encode())
    return tmp_path / "file"


@pytest.mark.parametrize(
    ("header", "row", "footer"),
    [
        ("", "{s} {x} {y} {p}\n", ""),
        ("", "{x},{y},{p},{t}\n", ""),
        ("", "{x}\t{y}\t{t}\t{sign:+d}\r\n", "\r\n\r\n"),
        ("", "  {s:.18e}   {x:.1f}  {y:.1f} {sign}\r", ""),
        ("\ufeffTime (s);X;Y;Polarity\r\n", "{comma_s};{x};{y};{p}\r\n", ";;;\r\n"),
        ("Run 3, left camera\n\ny,x,timestamp [ms],on\n", "{y}, {x}, {ms}, {on}\n", ""),
        (",t,x,y,p\n", "{i},{t},{x},{y},{p}\n", ""),
        ('"t","x","y","p"\n', '"{t}","{x}","{y}","{p}"\n', ""),
        ("# made by a script\n# t y x p\n", "{t} {y} {x} {p}\n", "# the end\n"),
        ("t,x,y,p\n", "{t},{x},{y},{p}\n  // 1,2,3,1\n% mark\n", ""),
        ("t,x,y,p,label\n", "{t},{x},{y},{p},a hand\n", "t,x,y,p,label\n"),
        ("# the order of the values is t y x p\n", "{t} {y} {x} {p}\n", ""),
        ("time (micro-seconds),x,y,p\n", "{t},{x},{y},{p}\n", ""),
        ("Zeit (ms);y;x;Wert\n", "{ms};{y};{x};{p}\n", ""),
        ("# exposure time in s: 2\n# Timestamps are in milliseconds\n", "{ms} {x} {y} {p}\n", ""),
        ("# time_unit: ns\nt,x,y,p\n", "{t}000,{x},{y},{p}\n", ""),
        ("t,x,y,p,camera\n", "{t},{x},{y},{p},1\n", ""),
        ("# 2024 11\n", "{t} {x} {y} {p}\n", ""),
        ("480 640\n", "{t} {x} {y} {p}\n", ""),
        ("% format EVT3\n% geometry 640x480\n", "{x},{y},{p},{t}\n", ""),
        ("t,x,y,p\nms,px,px,\n", "{ms},{x},{y},{p}\n", ""),
        ("Run 3 of 4 at 10 30 with 2 people\n", "{t} {x} {y} {p}\n", ""),
        ("label,t,x,y,p\n", '"a, ""b""",{t},{x},{y},{p}\n', ""),
        ("0,1,2,3\n", "{t},{x},{y},{p}\n", ""),
        ("sep=|\nt|x|y|p|\n", "{t}|{x}|{y}|{p}|\n\n", ""),
    ],
)
def test_text_as_people_save_it_gives_the_same_events(tmp_path, header, row, footer):
    assert Played(write(tmp_path, header, row, footer), 700).is_exactly(EVENTS)


@pytest.mark.parametrize("row", ["{t} {x} {y} {p}\n", "{s:.6f} {x} {y} {p}\n", "{t}000 {x} {y} {p}\n"])
def test_unix_times_keep_every_microsecond(tmp_path, row):
    events = random_events(start_us=1_700_000_000_000_000)
    assert Played(write(tmp_path, "", row, events=events)).is_exactly(events)


@pytest.mark.parametrize("header", ["800 600\n", "%geometry:800,600\n"])
def test_a_line_above_the_events_may_give_the_size(tmp_path, header):
    assert Played(write(tmp_path, header, "{s} {x} {y} {p}\n")).size == (800, 600)


def test_a_size_taken_from_the_events_is_announced_with_the_options_that_set_it(tmp_path, caplog):
    assert Played(write(tmp_path, "", "{s} {x} {y} {p}\n")).size == (640, 480)
    assert "640x480 (--width and --height" in caplog.text


@pytest.mark.parametrize(
    ("row", "option", "settings"),
    [
        ("{ms} {x} {y} {p}\n", "--time-unit", {"time_unit": "ms"}),
        ("{ms:.6f} {x} {y} {p}\n", "--time-unit", {"time_unit": "ms"}),
        ("{t}000 {x} {y} {p}\n", "--time-unit", {"time_unit": "ns"}),
        ("{i} {t} {x} {y} {p}\n", "--columns", {"columns": "_,t,x,y,p"}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, row, option, settings):
    path = write(tmp_path, "", row)
    with pytest.raises(SourceError, match=option):
        Played(path)
    assert Played(path, **settings).is_exactly(EVENTS)


@pytest.mark.parametrize("line", ["9,9,9", "9,9,,1", "9,9,9,1,9", "nan,9,9,1", "9,9,9,7", "total,9,9,1"])
def test_a_bad_line_ends_the_file_with_its_number(tmp_path, line):
    played = Played(write(tmp_path, "t,x,y,p\n\n", "{t},{x},{y},{p}\n", f"\n{line}\n9,9,9,1\n"))
    assert played.events.tolist() == EVENTS.tolist()
    assert "line 304" in played.error
    assert line in played.error


@pytest.mark.parametrize(
    ("first_row", "message"),
    [
        ("n/a,9,9,1", "line 2 is cut or is not an event"),
        ("#DIV/0!,9,9,1", "line 2 is cut or is not an event"),
        ("9,,9,1", "line 2 is cut or is not an event"),
        ('9,"1,024",9,1', "line 2 is cut or is not an event"),
        ("1.58916E+15,9,9,1", "spreadsheet has rounded"),
    ],
)
def test_a_bad_first_row_is_not_passed_over(tmp_path, first_row, message):
    with pytest.raises(SourceError, match=message):
        Played(write(tmp_path, f"t,x,y,p\n{first_row}\n", "{t},{x},{y},{p}\n"))


@pytest.mark.parametrize("columns", ["t,x,y", "t,x,x,p", "time,x,y,p"])
def test_columns_must_name_each_field_once(columns):
    with pytest.raises(ValidationError, match="t, x, y and p once each"):
        FileSettings(columns=columns)


def test_a_micro_sign_saved_by_a_windows_spreadsheet_is_not_read_as_seconds(tmp_path):
    path = write(tmp_path, "Time (\N{MICRO SIGN}s),x,y,p\n", "{t},{x},{y},{p}\n")
    path.write_bytes(path.read_text("utf-8").encode("cp1252"))
    assert Played(path).is_exactly(EVENTS)


@pytest.mark.parametrize(("start_ms", "mean_step_us"), [(5000, 2), (1_700_000_000_000, 200)])
def test_whole_milliseconds_are_not_taken_for_microseconds(tmp_path, start_ms, mean_step_us):
    events = random_events(3000, mean_step_us=mean_step_us)
    events["t"] = events["t"] // 1000 + start_ms
    with pytest.raises(SourceError, match="--time-unit"):
        Played(write(tmp_path, "t,x,y,p\n", "{t},{x},{y},{p}\n", events=events))


def test_a_simulators_nanoseconds_are_not_taken_for_microseconds(tmp_path):
    path = write(tmp_path, "t,x,y,p\n", "{t}{x:03d},{x},{y},{p}\n", events=random_events(10_000))
    with pytest.raises(SourceError, match="--time-unit"):
        Played(path)


def test_seconds_whose_fractions_are_in_another_column_are_refused(tmp_path):
    with pytest.raises(SourceError, match="'ts_sec' has no fractions"):
        Played(write(tmp_path, "x,y,ts_sec,nanosec,p\n", "{x},{y},7,{t},{p}\n"))


def test_an_inferred_order_of_columns_is_announced_with_the_option_that_sets_it(tmp_path, caplog):
    Played(write(tmp_path, "", "{x},{y},{p},{t}\n"))
    assert "x,y,p,t (--columns" in caplog.text


@pytest.mark.parametrize("chunk_bytes", [1, 1 << 18])
def test_a_cut_inside_the_last_time_is_noticed_but_a_missing_line_end_is_none(tmp_path, chunk_bytes):
    path = write(tmp_path, "", "{x},{y},{p},{t}\n")
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    assert Played(path, chunk_bytes).is_exactly(EVENTS)
    path.write_bytes(whole[:-2])
    played = Played(path, chunk_bytes)
    assert played.events.tolist() == EVENTS[:-1].tolist()
    assert "line 300 is cut" in played.error


@pytest.mark.parametrize("style", ["{!r}", "{:.18e}", "{:+.25f}", "{:.3E}", "{:.0f}", '"{:.7g}"'])
def test_numbers_in_any_style_are_what_python_reads(style):
    random = np.random.default_rng(0)
    numbers = random.choice([-1, 1], 4000) * 10 ** random.uniform(-12, 22, 4000)
    cells = np.array([style.format(number) for number in numbers.tolist()]).reshape(-1, 4)
    data = "".join(f"{','.join(row)}\n" for row in cells).encode()
    table = TextTable(lambda: io.BytesIO(data), find_roles, "a row", 999, len(data))
    values = np.hstack([rows.values for rows in table.read(range(4))]).T
    np.testing.assert_allclose(values, np.char.strip(cells, '"').astype(float), rtol=5e-16)


def test_unix_seconds_as_numpy_saves_them_keep_every_microsecond(tmp_path):
    events = random_events(start_us=2_000_000_000_000_000)
    assert Played(write(tmp_path, "", "{s:.18e} {x:.18e} {y:.18e} {p:.18e}\n", events=events)).is_exactly(
        events
    )
