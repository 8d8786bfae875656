"""A published site's files, as a test reads them, and the real study that the browser test publishes."""

import base64
import csv
import gzip
import json
import re
from html import unescape

from grading.exports.site.disclosure import SiteOptions
from grading.exports.site.publisher import publish_export
from tests.support.exports import export_bytes, unpack_zip


def publish(scenario, archive=None, name="site", **options):
    """Publish the bytes `archive`, or a new export with names, and return the PublishedSite."""
    (path := scenario.directory / "published.zip").write_bytes(archive or export_bytes(scenario, documents=False))
    publication = publish_export(path, scenario.directory / name, SiteOptions(**options))
    return PublishedSite(scenario.directory / name, publication)


def strip_tags(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


class PublishedSite:
    def __init__(self, directory, publication=None):
        self.directory, self.publication = directory, publication
        self.archive_path = directory / "archive/export.zip"

    def read_text(self, path):
        return strip_tags((self.directory / path).read_text())

    def read_solutions(self):
        """Return the HTML of each solution, by its address."""
        solutions = {}
        for path in sorted(self.directory.glob("solutions/*.js")):
            chunk = json.loads(gzip.decompress(base64.b64decode(path.read_text().split('"')[1])))
            page = f"problems/{path.stem.rpartition('-')[0]}.html"
            solutions |= {f"{page}#{fragment}": html for fragment, html in chunk.items()}
        return solutions

    def read_only_solution(self):
        (html,) = self.read_solutions().values()
        return strip_tags(html)

    def read_everything(self):
        """Return all the text that a reader can get, including that in chunks and in the archive."""
        contents = [path.read_bytes() for path in self.directory.glob("[!as]*/*")]
        contents += [path.read_bytes() for path in self.directory.glob("*.*")]
        if self.archive_path.exists():
            contents += unpack_zip(self.archive_path.read_bytes()).values()
        return "\n".join([*(content.decode(errors="ignore") for content in contents), *self.read_solutions().values()])

    def list_broken_links(self):
        """Return each URL in a page that is not relative, or leads to no file, metric or solution."""
        solutions, broken_urls = self.read_solutions(), []
        for page in self.directory.rglob("*.html"):
            for url in re.findall(r'(?:href|src)="([^"]*)"', page.read_text()):
                path, _, fragment = unescape(url).partition("#")
                target = (page.parent / path).resolve() if path else page
                is_valid = target.is_relative_to(self.directory) and target.is_file()
                if is_valid and fragment and f"{target.relative_to(self.directory)}#{fragment}" not in solutions:
                    is_valid = re.search(f'(id|data-fragment)="{fragment}"', target.read_text())
                broken_urls += [] if is_valid else [f"{page.name}: {url}"]
        return broken_urls


def write_recorded_marks(study_directory, path):
    """Write the recorded judge's marks and reasons, which are model-labelled, to `path`. Return its replies by key."""
    rows = map(json.loads, (study_directory / "judge-replies.jsonl").read_text(encoding="utf-8").splitlines())
    replies = {(row["id"], row["model"], row["sample"]): row["reply"] for row in rows}
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("id", "model", "sample", "item", "mark", "comment"))
        for key, reply in replies.items():
            writer.writerows((*key, item, verdict["mark"], verdict["reason"]) for item, verdict in reply.items())
    return replies
