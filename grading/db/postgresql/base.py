"""A PostgreSQL backend that keeps no state in a session, so that it works behind a transaction pooler."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg.pq import TransactionStatus


class DatabaseWrapper(base.DatabaseWrapper):
    def chunked_cursor(self) -> Any:
        """Return a server-side cursor only inside a transaction. Outside one, each fetch may reach another session."""
        self.ensure_connection()
        is_idle = self.connection.info.transaction_status == TransactionStatus.IDLE
        return self.cursor() if is_idle and self.get_autocommit() else super().chunked_cursor()
