"""Runs every `console` block of the README and the docs, and compares what it prints."""

import os
import re
import subprocess

import pytest
from conftest import ROOT, find_free_address, is_listening, wait_until

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DOCUMENTED_ADDRESS = "127.0.0.1:50051"


def parse_console_blocks(page):
    """Yields each command and its expected output."""
    for block in re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            yield re.fullmatch(r"(.*<<END\n(?s:.*?)\nEND|(?:.*\\\n)*.*)\n((?s:.*))", step).groups()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_console_blocks_print_documented_output(page, tmp_path, start):
    for name in "client", "proto", "target":
        (tmp_path / name).symlink_to(ROOT / name)
    address = find_free_address()
    environment = os.environ | {"CARGO_TERM_QUIET": "true", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

    for command, expected_output in parse_console_blocks(
        page.read_text().replace(DOCUMENTED_ADDRESS, address)
    ):
        if command.endswith(" &"):
            start(*command.split()[:-1], cwd=tmp_path, env=environment | {"CUBES_LISTEN": address})
            wait_until(lambda: is_listening(address))
            continue
        result = subprocess.run(
            ["bash", "-c", command],
            cwd=ROOT if "cargo " in command else tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.stdout == expected_output, command
        assert expected_output or result.returncode == 0, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
