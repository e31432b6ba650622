"""The docs' examples run, and their links and keys exist."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, TINY, read_json

from transitive_rl.cli.compose import load_config
from transitive_rl.cli.expand import expand
from transitive_rl.config import flatten

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_worked_example_of_a_new_agent(tmp_path):
    page = ROOT / "docs/adding-an-agent.md"
    shutil.copytree(ROOT / "transitive_rl", tmp_path / "transitive_rl")
    shutil.copy(ROOT / "train.py", tmp_path)
    for name, content in re.findall(r"`(transitive_rl/\S+)`:\n\n```\w+\n(.*?)```", page.read_text(), re.DOTALL):
        (tmp_path / name).write_text(content)
    arguments = shlex.split(blocks(page, "sh")[0])[2:]
    subprocess.run([sys.executable, *arguments, *TINY, "run_dir=run"], cwd=tmp_path, check=True)
    assert read_json(tmp_path / "run/summary.json")["status"] == "finished"
    assert "share: 0.25" in (tmp_path / "run/config.yaml").read_text()


def test_the_python_example(tmp_path, monkeypatch):
    (code,) = blocks(ROOT / "docs/runs.md", "python")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code.replace("load_config([", f"load_config([*{[*TINY, 'eval.episodes=1']}, "), names)
    assert len(names["evaluation"].outcomes) == 5


def test_the_tabular_example():
    names = {}
    exec(blocks(ROOT / "docs/tabular.md", "python")[0], names)
    assert names["values"].shape == (4, 16) and names["values"][:, 14].min() > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_training_commands_are_valid(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if "train.py" in line and "midpoint" not in line and "--" not in line.partition("train.py")[2]:
            arguments = shlex.split(line.partition("train.py")[2], comments=True)
            if "-m" in arguments:  # One seed is enough to check it.
                assert expand([*(argument for argument in arguments if argument != "-m"), "seed=0"])
            else:
                assert load_config(arguments)


def test_every_key_is_documented():
    text = (ROOT / "docs/configuration.md").read_text()
    keys = {re.sub(r"\.goals\..*", ".goals", key) for key in flatten(load_config(["agent=td"]).model_dump())}
    assert [key for key in keys if f"`{key}`" not in text] == []
