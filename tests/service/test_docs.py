"""Runs the manual's examples against a daemon, changing only the port."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from evlive.service.config import load_config
from evlive.service.messages import ResultMessage
from evlive.service.settings import CameraSettings, ServerSettings
from evlive.service.validation import dotted_fields
from tests.bench.__main__ import TOPICS
from tests.service.harness import Daemon, environment
from tests.waiting import PATIENCE_S

DOCS = Path(__file__).parents[2] / "docs"


def examples(language, page="api.md"):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    return blocks


@pytest.fixture(scope="module")
def demo():
    with Daemon("demo", models=True) as daemon:
        daemon.wait_for_state("streaming")
        yield daemon


@pytest.mark.parametrize("example", examples("python"), ids=range(len(examples("python"))))
def test_a_python_example_prints_what_it_finds(demo, example):
    command = [sys.executable, "-u", "-c", example.replace("8346", demo.port)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(models=True)
    ) as program:
        try:
            assert re.search(r"\d", program.stdout.readline())
        finally:
            program.kill()


def test_the_curl_examples_succeed(demo, tmp_path):
    for example in examples("sh"):
        script = example.replace("8346", demo.port).replace("curl ", "curl --fail --noproxy '*' ")
        subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True, timeout=PATIENCE_S
        )
    assert (tmp_path / "surface.png").read_bytes().startswith(b"\x89PNG")
    assert demo.camera()["surface"]["method"] == "fft"


def test_the_browser_example_logs_results(demo, browser):
    [example] = examples("js")
    page = browser.new_page()
    page.goto(f"{demo.url}/healthz")
    with page.expect_console_message(
        lambda message: message.type == "log", timeout=1000 * PATIENCE_S
    ) as logged:
        page.evaluate(f"() => {{ {example.replace('8346', demo.port)} }}")
    assert logged.value.text.startswith("cam0 ")


def test_the_sample_result_has_exactly_the_schemas_fields():
    sample = json.loads(examples("json")[0])
    assert set(sample) == set(ResultMessage.model_fields)
    ResultMessage(**sample)


@pytest.mark.parametrize("page", ["settings.md", "deployment.md", "custom-models.md", "alerts.md"])
def test_the_sample_settings_load(page, tmp_path):
    for example in examples("toml", page):
        (tmp_path / "evlive.toml").write_text(example)
        assert load_config(tmp_path / "evlive.toml", [], {}).cameras


def test_the_guarantees_name_only_tests_that_exist():
    cited = re.findall(r"\[(\w+)\]\(\.\./(tests/\S+?\.py)\)", (DOCS / "guarantees.md").read_text())
    assert len(cited) > 10
    for words, path in cited:
        assert re.search(rf"def test_\w*{words}", (DOCS.parent / path).read_text()), words


def test_the_settings_page_names_every_setting():
    page = (DOCS / "settings.md").read_text() + (DOCS / "custom-models.md").read_text()
    keys = dotted_fields(ServerSettings) | dotted_fields(CameraSettings)
    leaves = [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]
    assert [key for key in leaves if not re.search(rf"`[\w.]*\b{key.rpartition('.')[2]}`", page)] == []


@pytest.mark.parametrize("topic", TOPICS)
def test_the_performance_page_has_one_table_for_each_benchmark(topic):
    [section] = re.findall(rf"<!-- {topic} -->(.*?)<!--", (DOCS / "performance.md").read_text(), re.DOTALL)
    assert section.count("| Goal |") == 1


def test_every_link_to_a_page_or_a_heading_leads_there():
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, path)
