"""Adds a run's sampling settings to its `endpoint`, as `ModelConfig.endpoint` does, so that workers still match it."""

from hashlib import sha256

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def add_sampling_settings(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    runs = apps.get_model("grading", "JudgeRun").objects.using(schema_editor.connection.alias)
    for pk, endpoint, settings in list(runs.exclude(endpoint="").values_list("id", "endpoint", "settings")):
        if lines := [f"{name}={settings[name]}" for name in ("max_tokens", "temperature") if settings.get(name)]:
            runs.filter(pk=pk).update(endpoint=sha256("\n".join([endpoint, *lines]).encode()).hexdigest())


class Migration(migrations.Migration):
    dependencies = [
        ("grading", "0015_practice_grades"),
    ]

    operations = [
        migrations.RunPython(add_sampling_settings, migrations.RunPython.noop),
    ]
