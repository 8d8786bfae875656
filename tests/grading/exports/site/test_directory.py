"""`publish` writes a whole site or nothing, and touches no other file."""

import re
import subprocess
from pathlib import Path

import pytest

from benchmarks.errors import InputError
from grading.exports.site import archive, publisher
from grading.exports.site.directory import stage_site
from grading.exports.verify import verify_export
from tests.support.data import ROOT
from tests.support.exports import export, pack_zip
from tests.support.site import PublishedSite, publish


def read_tree(directory):
    return {path.relative_to(directory): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("solutions.jsonl", b"3$ A", b"4$ A"),
        ("results.json", b'"low": 0.0', b'"low": 9.0'),
        ("scores.csv", b"disputed", b"final"),
    ],
)
def test_a_changed_archive_is_not_published(scenario, name, old, new):
    scenario.create_dispute()
    files = export(scenario, documents=False)
    changed_archive = pack_zip(files | {name: files[name].replace(old, new)})
    with pytest.raises(InputError, match=re.escape(f"published.zip: {name}")):
        publish(scenario, changed_archive)
    assert not (scenario.directory / "site").exists()
    expected = read_tree(publish(scenario).directory)
    with pytest.raises(InputError):
        publish(scenario, changed_archive)
    assert read_tree(scenario.directory / "site") == expected


def test_a_new_edition_replaces_only_the_old_one(scenario):
    scenario.add_solutions()
    (scenario.directory / "site/.git").mkdir(parents=True)
    directory = publish(scenario).directory
    (directory / "CNAME").write_text("results.example.org")
    publish(scenario, problem_texts=False)
    assert (directory / "CNAME").read_text() == "results.example.org" and (directory / ".git").is_dir()
    expected = read_tree(publish(scenario, name="new", problem_texts=False).directory)
    assert read_tree(directory) == expected | {Path(".git"): False, Path("CNAME"): b"results.example.org"}


@pytest.mark.parametrize(("has_site", "path"), [(False, "notes.txt"), (False, "index.html"), (True, "figures/my.png")])
def test_unrelated_files_are_never_replaced(scenario, has_site, path):
    scenario.add_solutions()
    directory = publish(scenario).directory if has_site else scenario.directory / "site"
    directory.mkdir(exist_ok=True)
    (directory / path).write_text("mine")
    expected = read_tree(directory)
    with pytest.raises(InputError, match=path):
        publish(scenario)
    assert read_tree(directory) == expected


def test_an_interruption_or_a_failed_move_keeps_the_old_site(scenario, monkeypatch):
    scenario.add_solutions()
    expected = read_tree(publish(scenario).directory)
    scenario.add_solutions(model="later")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    def rename_unless_index(path, target):
        if path.parts[-2:] == ("new", "index.html"):
            raise OSError("disk failure")
        return rename(path, target)

    rename = Path.rename
    for patch in ((publisher, "write_methods_page", interrupt), (Path, "rename", rename_unless_index)):
        with monkeypatch.context() as context, pytest.raises((KeyboardInterrupt, OSError)):
            context.setattr(*patch)
            publish(scenario)
        assert read_tree(scenario.directory / "site") == expected


def test_two_processes_cannot_publish_to_one_directory(scenario):
    with stage_site(scenario.directory / "site"), pytest.raises(InputError, match="Another process"):
        publish(scenario)


def test_a_large_archive_is_split_and_the_command_on_the_page_joins_it(scenario, monkeypatch):
    scenario.create_dispute()
    monkeypatch.setattr(archive, "MAX_PART_BYTES", 2000)
    site = publish(scenario)
    sizes = [path.stat().st_size for path in site.archive_path.parent.iterdir()]
    assert len(sizes) > 10 and max(sizes) == 2000 and site.list_broken_links() == []
    pattern = r"(cat .*) olygrade verify (\S+) --signer (\w+) --fingerprint (\w+)"
    join_command, name, signer, fingerprint = re.search(pattern, site.read_text("methods.html")).groups()
    subprocess.run(join_command, shell=True, cwd=site.archive_path.parent, check=True)
    assert verify_export(site.archive_path.with_name(name), fingerprint, signer)["solutions"] == 1


def test_the_command_needs_no_data_directory_and_reports_a_wrong_signer(installation):
    path = ROOT / "tests/fixtures/release_632cfc4/export-physics.zip"
    failure = installation.run("publish", path, "--out", "site", "--signer", "0" * 64, fails=True)
    assert "export-physics.zip: its signer is" in failure.stderr and not (installation.directory / "site").exists()
    result = installation.run("publish", path, "--out", "site", "--names", "--no-solution-texts")
    assert "Open site/index.html" in result.stdout and "it holds the texts that this site leaves out" in result.stderr
    text = PublishedSite(installation.directory / "site").read_text("methods.html")
    assert "People appear by name. The solutions’ texts are left out." in text and not installation.home.exists()
