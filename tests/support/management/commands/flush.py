"""Django empties the tables after a transactional test, which the audit log's triggers would refuse."""

from django.core.management.commands import flush
from django.db import connection

from grading.models import Event
from grading.models.append_only import AppendOnly


class Command(flush.Command):
    def handle(self, **options):
        guards = [constraint for constraint in Event._meta.constraints if isinstance(constraint, AppendOnly)]
        editor = connection.schema_editor()
        for guard in guards:
            for statement in guard.drop_triggers(Event, editor):
                editor.execute(statement, None)
        super().handle(**options)
        for guard in guards:
            for statement in guard.create_triggers(Event, editor):
                editor.execute(statement, None)
