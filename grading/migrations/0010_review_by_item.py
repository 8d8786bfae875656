from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("grading", "0009_campaign_archived"),
    ]

    operations = [
        migrations.AddField(
            model_name="campaign",
            name="whole_solutions",
            field=models.CharField(
                choices=[("none", "No grade"), ("second", "The second grade"), ("all", "Every grade")],
                db_default="none",
                default="none",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="grade",
            name="from_excerpts",
            field=models.BooleanField(db_default=False, default=False, help_text="The whole solution was not shown."),
        ),
        migrations.AddField(
            model_name="member",
            name="reviews_by_item",
            field=models.BooleanField(db_default=True, default=True, help_text="False: one solution at a time."),
        ),
        migrations.AlterField(
            model_name="grade",
            name="item_comments",
            field=models.JSONField(default=dict, help_text="Comment text by item id"),
        ),
        migrations.AlterField(
            model_name="suggestion",
            name="evidence",
            field=models.JSONField(default=dict, help_text="By item, [start, end, start, end, ...] of its passages"),
        ),
    ]
