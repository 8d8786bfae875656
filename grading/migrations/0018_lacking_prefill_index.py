"""Indexes only the solutions that lack a suggested score, so that a change of pre-fills writes fewer pages."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("grading", "0017_stale_problem_ranges"),
    ]

    operations = [
        migrations.RemoveIndex(model_name="solution", name="prefill"),
        migrations.AddIndex(
            model_name="solution",
            index=models.Index(
                fields=["campaign", "suggested_score", "suggestion", "text"],
                name="lacking_prefill",
                condition=models.Q(suggested_score=None),
            ),
        ),
    ]
