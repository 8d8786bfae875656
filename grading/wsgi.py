import os

from django.core.wsgi import get_wsgi_application

from grading.db.locks import enable_lock_timeouts, shorten_gil_waits

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "grading.settings")
application = get_wsgi_application()
enable_lock_timeouts()
shorten_gil_waits()
