"""Lets a marker name the problems that have changed."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("grading", "0016_run_endpoints"),
    ]

    operations = [
        migrations.AddField(
            model_name="staleattempt",
            name="first_problem_id",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="staleattempt",
            name="last_problem_id",
            field=models.BigIntegerField(db_default=2**62),
        ),
    ]
