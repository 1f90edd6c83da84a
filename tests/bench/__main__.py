"""Runs benchmarks and rewrites their tables in docs/performance.md.

python -m tests.bench [TOPIC...]
"""

import os
import re
import sys
from importlib import import_module
from pathlib import Path

TOPICS = (
    "surfaces",
    "motion",
    "denoise",
    "decoding",
    "process",
    "files",
    "batch",
    "daemon",
    "endpoints",
    "people",
    "actions",
)
PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def table(rows):
    if rows[0].peer is None:
        headings = ["Load", "Measured", *rows[0].details, "Goal"]
        cells = [load_cells(row, rows[0].details) for row in rows]
        lines = [f"| {' | '.join(line)} |" for line in (headings, *cells)]
        return [lines[0], "|---" * len(headings) + "|", *lines[1:]]
    lines = [f"| Work | evlive | {rows[0].peer_name} | Faster by | Goal |", "|---|---|---|---|---|"]
    for row in rows:
        if row.peer is None:
            lines.append(f"| {row.work} | {figure(row.ours)} {row.unit} | | | {row.target} |")
            continue
        ratio = row.ours / row.peer if row.unit.endswith("/s") else row.peer / row.ours
        figures = f"{figure(row.ours)} {row.unit} | {figure(row.peer)} | {ratio:.1f}x"
        lines.append(f"| {row.work} | {figures} | {row.target} |")
    return lines


def load_cells(row, headings):
    details = [figure(row.details[heading]) if row.details else "" for heading in headings]
    return [row.work, f"{figure(row.ours)} {row.unit}", *details, row.target]


def figure(value):
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def main(topics):
    # One thread each. This must come before NumPy and torch are loaded.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    import_module("cv2").setNumThreads(0)
    for topic in topics:
        text = "\n".join(table(import_module(f"tests.bench.{topic}").rows()))
        print(text, end="\n\n", flush=True)
        section = rf"(?<=<!-- {topic} -->\n).*?<!-- end -->"
        PAGE.write_text(re.sub(section, f"{text}\n<!-- end -->", PAGE.read_text(), flags=re.DOTALL))


if __name__ == "__main__":
    main(sys.argv[1:] or TOPICS)
