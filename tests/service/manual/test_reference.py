"""Compares the manual's reference pages with the code, in both directions."""

import dataclasses
import re
import shlex
from itertools import pairwise

import pytest
import tomlkit
from pydantic_core import PydanticUndefined, to_jsonable_python

from docs import commands
from evlive.models import Face
from evlive.models.status import StabilizationStatus
from evlive.service.config import load_config
from evlive.service.messages import Alert, CameraStatus, ResultMessage
from evlive.service.settings import CameraSettings, ServerSettings
from evlive.service.validation import dotted_fields
from evlive.service.web import alerts, routes
from evlive.service.web.stream import StreamQuery
from tests.bench.__main__ import TOPICS
from tests.service.manual.pages import DOCS, PAGES, ROOT, blocks, quoted, read, row_names, rows, section

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def field_names(kind):
    return {field.name for field in dataclasses.fields(kind)}


def settings():
    fields = dotted_fields(ServerSettings) | dotted_fields(CameraSettings)
    tables = {key.rpartition(".")[0] for key in fields}
    return {key.replace("*", "NAME"): field for key, field in fields.items() if key not in tables}


def test_the_commands_page_is_what_the_command_line_gives():
    assert read("commands.md") == commands.page(), "run: python -m docs.commands"


def test_the_settings_page_lists_exactly_the_settings():
    assert row_names(read("settings.md").partition("## Source")[2]) == set(settings())


def test_the_settings_page_gives_the_true_defaults():
    fields = settings()
    for keys, defaults, _ in rows(read("settings.md").partition("## Source")[2]):
        true = [fields[key].default for key in quoted(keys)]
        true = [to_jsonable_python(each) for each in true if each not in (None, (), PydanticUndefined)]
        assert [tomlkit.value(text).unwrap() for text in quoted(defaults)] == true, keys


def test_the_api_page_lists_exactly_the_routes():
    def without_names(route):
        return re.sub(r"\{.*?\}|NAME", "*", route)

    served = (*routes.router.routes, *alerts.router.routes)
    true = {f"{method} {route.path}" for route in served for method in route.methods} | {"GET /openapi.json"}
    assert set(map(without_names, row_names(section("api.md", "Routes")))) == set(map(without_names, true))


def test_the_api_page_lists_exactly_the_streams_query():
    listed = {name.partition("=")[0] for name in row_names(section("api.md", "The stream")) if "=" in name}
    assert listed == set(StreamQuery.model_fields)


def test_the_api_page_lists_exactly_a_results_fields():
    true = set(ResultMessage.model_fields) - {"type", "faces"}
    assert row_names(section("api.md", "Results")) == true | {f"faces[].{name}" for name in field_names(Face)}


def test_the_sample_result_has_exactly_the_schemas_fields():
    result = ResultMessage.model_validate_json(blocks("json", "api.md")[0])
    assert result.model_fields_set == set(ResultMessage.model_fields)


def test_the_status_tables_list_exactly_the_fields():
    assert row_names(section("api.md", "A camera's status")) == set(CameraStatus.model_fields)
    fields = section("stabilization.md", "The status").partition("| Reason |")[0]
    assert row_names(fields) == field_names(StabilizationStatus)


def test_the_alerts_page_shows_every_field_of_an_alert():
    text = section("alerts.md", "Where an alert goes")
    assert row_names(text) | set(re.findall(r'"(\w+)":', text)) >= set(Alert.model_fields)


@each_page
def test_sample_settings_load(page, tmp_path):
    for example in blocks("toml", page):
        (tmp_path / "evlive.toml").write_text(example)
        assert load_config(tmp_path / "evlive.toml", [], {}).cameras


@each_page
def test_commands_have_only_options_and_settings_that_exist(page):
    known, keys = commands.commands(), settings()
    lines = [line for block in blocks("sh", page) for line in block.splitlines()] + quoted(read(page))
    for words in (shlex.split(line, comments=True) for line in lines if re.match(r"evlive [a-z].* -", line)):
        command = known.get(" ".join(words[:2])) or known[" ".join(words[:3])]
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= options, words
        for option, value in pairwise(words):
            if option == "--set":
                assert re.sub(r"^custom\.\w+", "custom.NAME", value.partition("=")[0]) in keys, words


@each_page
def test_every_link_to_a_file_or_a_heading_leads_there(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", read(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], path


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", read(ROOT / "README.md")))
    assert linked == {page.name for page in PAGES if page.parent == DOCS}


def test_the_guarantees_name_only_tests_that_exist():
    cited = re.findall(r"\[(\w+)\]\(\.\./(tests/\S+?\.py)\)", read("guarantees.md"))
    assert len(cited) > 10
    for words, path in cited:
        assert re.search(rf"def test_\w*{words}", read(ROOT / path)), words


@pytest.mark.parametrize("topic", TOPICS)
def test_the_performance_page_has_one_table_for_each_benchmark(topic):
    [table] = re.findall(rf"<!-- {topic} -->(.*?)<!--", read("performance.md"), re.DOTALL)
    assert table.count("| Goal |") == 1
