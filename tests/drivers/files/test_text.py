import pytest
from pydantic import ValidationError

from evlive.drivers import SourceError
from evlive.drivers.files import FileSettings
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
        ("t,x,y,p,label\n", "{t},{x},{y},{p},a hand\n", "t,x,y,p,label\n"),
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
