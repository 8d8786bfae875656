"""The database backends, locks, bulk inserts and prepared queries: all use of Django's private API."""
