from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("grading", "0011_named_judges"),
    ]

    operations = [
        migrations.CreateModel(
            name="StaleAttempt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("campaign_id", models.BigIntegerField()),
                ("exam_id", models.BigIntegerField()),
                ("model", models.CharField(max_length=150)),
                (
                    "change_count",
                    models.BigIntegerField(help_text="It rises with each write, so that a refresh detects a race."),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("campaign_id", "model", "exam_id"), name="one_marker_an_attempt")
                ],
            },
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("campaign_id", models.BigIntegerField()),
                ("section", models.CharField(max_length=32)),
                ("model", models.CharField(max_length=150)),
                ("merged", models.TextField(help_text="JSON: the section's value over all exams")),
                ("parts", models.TextField(help_text="JSON: its value for each exam, by the id of the CampaignExam")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("campaign_id", "section", "model"), name="one_summary_a_model")
                ],
            },
        ),
    ]
