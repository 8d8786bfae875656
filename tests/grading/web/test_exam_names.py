import json
import re

from django.utils.html import strip_tags

from grading.actions.import_benchmark import import_benchmark
from grading.actions.import_solutions import import_solutions

EXAMS = ["IPhO_2025", "APhO_2025", "F=MA_2025", "F=MA_2024"]  # In the paper's order


def test_every_page_gives_exams_the_same_names_and_order(scenario, hipho, real_data):
    for exam in EXAMS:
        import_benchmark("hipho", real_data / "hipho" / f"{exam}.json", actor=None)
    problems = [exam.problems[0].id for exam in hipho.exams if exam.id in EXAMS]
    path = scenario.directory / "solutions.jsonl"
    path.write_text("".join(json.dumps({"id": key, "model": "m", "response": "x"}) + "\n" for key in problems))
    import_solutions(scenario.campaign, [path], actor=None)
    client = scenario.create_page_client(scenario.lead)
    pages = ["results/", "results/charts/", "results/cutoffs/", "estimates/", "solutions/", "problems/", "team/"]
    for url in ["/", *(f"{scenario.url}/{page}" for page in [*pages, "audit/export/"])]:
        text = strip_tags(client.get(url).text.replace("<", " <"))
        names = dict.fromkeys(re.findall(r"(?:IPhO|APhO|F=MA)[ _]202\d(?!_)", text))
        expected = [exam.replace("_", " ") for exam in EXAMS]
        assert list(names) == (expected[:3] if url.endswith("problems/") else expected), url  # It has two pages.
