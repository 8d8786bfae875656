"""Replaces the site in an output directory completely or not at all, and leaves other files alone."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks.errors import InputError, format_list

INVENTORY = "olygrade-files.json"
"""Lists the files of a site, which are the only ones that a later edition replaces."""
STAGING_DIRECTORY = ".olygrade-staging"
DISPOSABLE_NAMES = {".DS_Store", "Thumbs.db"}
"""File managers add these caches to any directory that they display."""


def list_files(root: Path, entry: Path) -> list[str]:
    """Return the paths, relative to `root`, of `entry` or of the files under it. Symbolic links count as files."""
    if entry.is_symlink() or not entry.is_dir():
        return [entry.relative_to(root).as_posix()]
    return [(parent / name).relative_to(root).as_posix() for parent, _, names in entry.walk() for name in names]


def _read_inventory(output_directory: Path) -> set[str]:
    """Return the files of the site in `output_directory`. Raise InputError if it has visible files but no site."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        return {INVENTORY, *map(str, json.loads((output_directory / INVENTORY).read_bytes())["files"])}
    if names := sorted(entry.name for entry in output_directory.iterdir() if not entry.name.startswith(".")):
        raise InputError(
            f"{output_directory} has files that `publish` did not write: {format_list(names, 3)}. "
            "Choose a new or empty directory."
        )
    return set()


def _list_replaced_entries(output_directory: Path, new_names: set[str]) -> list[Path]:
    """Return the old site's entries and those in `new_names`. Raise InputError if one has an unrelated file."""
    inventory = _read_inventory(output_directory)
    names = new_names | {path.partition("/")[0] for path in inventory}
    entries = [entry for entry in output_directory.iterdir() if entry.name in names]
    paths = {path for entry in entries for path in list_files(output_directory, entry)}
    if unrelated := sorted(path for path in paths - inventory if path.rpartition("/")[2] not in DISPOSABLE_NAMES):
        raise InputError(
            f"The new site would replace {format_list(unrelated, 3)} in {output_directory}, which `publish` did not "
            "write. Move your own files to the top of that directory, under other names than the site's."
        )
    return entries


def _install_site(site_directory: Path, backup_directory: Path, output_directory: Path) -> None:
    """Move the old site to `backup_directory` and the new one into `output_directory`. Undo every move on failure."""
    inventory = {"files": sorted(list_files(site_directory, site_directory))}
    (site_directory / INVENTORY).write_text(json.dumps(inventory, indent=0), encoding="utf-8")
    new_entries = list(site_directory.iterdir())
    old_entries = _list_replaced_entries(output_directory, {entry.name for entry in new_entries})
    with ExitStack() as rollback:
        for entries, target_directory in ((old_entries, backup_directory), (new_entries, output_directory)):
            for entry in entries:
                rollback.callback(entry.rename(target_directory / entry.name).rename, entry)
        rollback.pop_all()


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another process is publishing to {directory}.") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def stage_site(output_directory: Path) -> Iterator[Path]:
    """Yield an empty directory, whose contents replace the site in `output_directory` if the block succeeds."""
    is_new = not output_directory.exists()
    if not is_new and not output_directory.is_dir():
        raise InputError(f"{output_directory} is a file. Choose a new or empty directory.")
    output_directory.mkdir(parents=True, exist_ok=True)
    # Inside the output directory, so that it is on the same file system and each move is atomic.
    staging_directory = output_directory / STAGING_DIRECTORY
    with _lock_directory(output_directory):
        try:
            _list_replaced_entries(output_directory, set())  # Fail before the slow work.
            shutil.rmtree(staging_directory, ignore_errors=True)  # A killed process leaves it behind.
            site_directory, backup_directory = staging_directory / "new", staging_directory / "old"
            site_directory.mkdir(parents=True)
            backup_directory.mkdir()
            yield site_directory
            _install_site(site_directory, backup_directory, output_directory)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
            if is_new and not any(output_directory.iterdir()):
                output_directory.rmdir()
