"""The triggers that mark an attempt as stale whenever a row that its summaries read is written.

No migration holds them, because SQLite cannot rebuild a table that another table's trigger names. `migrate` drops
them before it changes the schema, and installs them afterwards, which discards every summary.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.signals import post_migrate, pre_migrate
from django.dispatch import receiver
lazy from django.db.migrations.executor import MigrationExecutor

from grading.models.solutions import Solution
from grading.models.summaries import MAX_PROBLEM_ID

SUMMARY_VERSION = 11
"""Raise it with any change to the triggers, or to what a section computes or stores, to rebuild the summaries."""
NAME_PREFIX = "mark_stale_"

_SOLUTION_ATTEMPTS = (
    "p.campaign_id, p.exam_id, {row}.model FROM {rows} grading_campaignproblem p WHERE p.id = {row}.problem_id"
)
_ALL_ATTEMPTS = _SOLUTION_ATTEMPTS.format(row="s", rows="grading_solution s,")
_MARKING_ATTEMPTS = (
    "p.campaign_id, p.exam_id, s.model FROM {rows} grading_solution s, grading_campaignproblem p "
    "WHERE s.id = {row}.solution_id AND p.id = s.problem_id"
)
_PLAN_ATTEMPTS = "e.campaign_id, e.id, {row}.model FROM {rows} grading_campaignexam e WHERE e.id = {row}.exam_id"
_EXAM_ATTEMPTS = (
    "{row}.campaign_id, {row}.EXAM_COLUMN, m.model FROM {rows} "
    "(SELECT campaign_id, model FROM grading_summary UNION SELECT campaign_id, model FROM grading_staleattempt) m "
    "WHERE m.campaign_id = {row}.campaign_id AND m.model <> ''"
)
# For each table, the query (after SELECT) for the attempts that a row affects, the id of its problem if it has one,
# and the columns that choose these.
WATCHED_TABLES = {
    "solution": (_SOLUTION_ATTEMPTS, "p.id", ("problem_id", "model")),
    "suggestion": (_MARKING_ATTEMPTS, "p.id", ("solution_id",)),
    "grade": (_MARKING_ATTEMPTS, "p.id", ("solution_id",)),
    "ruling": (_MARKING_ATTEMPTS, "p.id", ("solution_id",)),
    "sampleplan": (_PLAN_ATTEMPTS, "", ("exam_id", "model")),
    "campaignproblem": (_EXAM_ATTEMPTS.replace("EXAM_COLUMN", "exam_id"), "{row}.id", ("exam_id",)),
    "campaignexam": (_EXAM_ATTEMPTS.replace("EXAM_COLUMN", "id"), "", ("id",)),
}
READ_COLUMNS = {
    "solution": [field.attname for field in Solution._meta.fields if field.name != "resting"],
    "campaignproblem": ["id", "campaign_id", "exam_id", "key", "version_id"],
}
"""The only columns of a table that summaries read. An update of another column, such as a note, marks nothing."""
FULL_RANGE, EMPTY_RANGE = f"0, {MAX_PROBLEM_ID}", f"{MAX_PROBLEM_ID}, 0"
GROUP_BY_ATTEMPT = "GROUP BY 4, 5, 6"
TRIGGER_EVENTS = (("INSERT", "NEW"), ("UPDATE", "NEW"), ("UPDATE", "OLD"), ("DELETE", "OLD"))


def _build_upsert(attempts_sql: str, range_sql: str) -> str:
    """Return the statement that marks each (campaign id, exam id, model) that `attempts_sql` selects once.

    A marker's range grows to include the two problem ids in `range_sql`.
    """
    widened_ends = (
        f"{end} = CASE WHEN excluded.{end} {operator} marker.{end} THEN excluded.{end} ELSE marker.{end} END"
        for end, operator in (("first_problem_id", "<"), ("last_problem_id", ">"))
    )
    return (
        "INSERT INTO grading_staleattempt AS marker "
        f"(change_count, first_problem_id, last_problem_id, campaign_id, exam_id, model) SELECT 1, {range_sql}, "
        f"{attempts_sql} ON CONFLICT (campaign_id, model, exam_id) "
        f"DO UPDATE SET change_count = marker.change_count + 1, {', '.join(widened_ends)}"
    )


def _build_sqlite_trigger(name: str, table: str, event: str, row: str) -> str:
    attempts_sql, problem_sql, key_columns = WATCHED_TABLES[table]
    columns = (key_columns if row == "OLD" else READ_COLUMNS.get(table)) if event == "UPDATE" else None
    range_sql = f"{problem_sql}, {problem_sql}".format(row=row) if problem_sql else EMPTY_RANGE
    return (
        f"CREATE TRIGGER {name} AFTER {event} {f'OF {_quote_columns(columns)}' if columns else ''} ON grading_{table} "
        f"FOR EACH ROW BEGIN {_build_upsert(attempts_sql.format(row=row, rows=''), range_sql)}; END"
    )


def _build_postgresql_trigger(name: str, table: str, event: str, row: str) -> str:
    """Return a trigger for each statement, since PostgreSQL keeps a row version for each update of a marker."""
    attempts_sql, problem_sql, _ = WATCHED_TABLES[table]
    transitions, rows_sql = f"{row} TABLE AS affected", "affected"
    if event == "UPDATE" and table in READ_COLUMNS:  # Such a trigger can have no column list.
        select = f"SELECT {_quote_columns(READ_COLUMNS[table])} FROM"
        transitions += f" {'OLD' if row == 'NEW' else 'NEW'} TABLE AS other"
        rows_sql = f"({select} affected EXCEPT {select} other)"
    upsert = _build_upsert(
        f"{attempts_sql.format(row='changed', rows=f'{rows_sql} changed,')} {GROUP_BY_ATTEMPT}",
        f"MIN({problem_sql}), MAX({problem_sql})".format(row="changed") if problem_sql else EMPTY_RANGE,
    )
    return (
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {upsert}; RETURN NULL; END $$; "
        f"CREATE TRIGGER {name} AFTER {event} ON grading_{table} REFERENCING {transitions} "
        f"FOR EACH STATEMENT EXECUTE FUNCTION {name}()"
    )


def _quote_columns(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _iter_triggers(vendor: str) -> Iterator[tuple[str, str]]:
    """Yield the name of each trigger and the SQL that creates it."""
    build_trigger = _build_sqlite_trigger if vendor == "sqlite" else _build_postgresql_trigger
    for table, (event, row) in product(WATCHED_TABLES, TRIGGER_EVENTS):
        name = f"{NAME_PREFIX}v{SUMMARY_VERSION}_{table}_{event}_{row}".lower()
        yield name, build_trigger(name, table, event, row)


def _list_installed_triggers(connection: BaseDatabaseWrapper) -> set[str]:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        else:
            cursor.execute("SELECT tgname FROM pg_trigger WHERE pg_table_is_visible(tgrelid)")
        return {name for (name,) in cursor.fetchall() if name.startswith(NAME_PREFIX)}


def _drop_triggers(connection: BaseDatabaseWrapper) -> None:
    with transaction.atomic(connection.alias), connection.cursor() as cursor:
        for name in _list_installed_triggers(connection):
            cursor.execute(f"DROP TRIGGER {name}" if connection.vendor == "sqlite" else f"DROP FUNCTION {name} CASCADE")


def ensure_summary_triggers(using: str = DEFAULT_DB_ALIAS) -> None:
    """Install the triggers unless they are current, and then discard every summary and mark every attempt."""
    connection = connections[using]
    triggers = dict(_iter_triggers(connection.vendor))
    if _list_installed_triggers(connection) == triggers.keys():
        return
    with transaction.atomic(using), connection.cursor() as cursor:
        _drop_triggers(connection)
        for sql in triggers.values():
            cursor.execute(sql)
        cursor.execute("DELETE FROM grading_summary")
        cursor.execute(_build_upsert(f"{_ALL_ATTEMPTS} {GROUP_BY_ATTEMPT}", FULL_RANGE))


def discard_summaries(campaign_id: int) -> None:
    """Delete the summaries of a campaign and mark all its attempts. The caller must hold its lock."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute("DELETE FROM grading_summary WHERE campaign_id = %s", [campaign_id])
        attempts_sql = f"{_ALL_ATTEMPTS} AND p.campaign_id = %s {GROUP_BY_ATTEMPT}"
        cursor.execute(_build_upsert(attempts_sql, FULL_RANGE), [campaign_id])


@receiver(pre_migrate)
def _drop_before_migrations(app_config: Any, using: str, plan: list[Any], **_: Any) -> None:
    if app_config.label == "grading" and plan:
        _drop_triggers(connections[using])


@receiver(post_migrate)
def _install_after_migrations(app_config: Any, using: str, **_: Any) -> None:
    if app_config.label != "grading":
        return
    executor = MigrationExecutor(connections[using])
    if not executor.migration_plan(executor.loader.graph.leaf_nodes("grading")):  # The triggers need the latest schema.
        ensure_summary_triggers(using)
