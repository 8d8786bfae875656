"""An API client that keeps its connection open."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit


class ApiError(Exception):
    def __init__(self, status, content):
        super().__init__(status, content[:500])
        self.status = status


class ApiClient:
    def __init__(self, url, token=None, campaign_id=1, **headers):
        self.campaign_id = campaign_id
        self.connection = HTTPConnection(urlsplit(url).netloc, timeout=300)
        self.headers = headers | {"Content-Type": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def fetch(self, path, body=None, method=None):
        """Send a GET, or a POST if `body` is given, and return the response body."""
        try:
            payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            self.connection.request(method or ("GET" if body is None else "POST"), path, payload, self.headers)
            response = self.connection.getresponse()
            content = response.read()
        except Exception:
            self.connection.close()
            raise
        if response.status >= 300:
            raise ApiError(response.status, content)
        return content

    def __call__(self, path, body=None, method=None):
        """Request `path` within the campaign, and return the parsed JSON."""
        return json.loads(self.fetch(f"/api/campaigns/{self.campaign_id}/{path}", body, method) or "null")

    def confirm_next(self):
        """Claim a solution, submit its suggested marks or else full marks, and return its handle."""
        if assignment := self("claim/", {})["assignment"]:
            self(f"grades/{assignment['handle']}/", {"marks": choose_marks(assignment)})
        return assignment and assignment["handle"]


def choose_marks(assignment):
    suggestion, problem = assignment["suggestion"], assignment["problem"]
    if suggestion and suggestion["score"] is not None:
        return suggestion["marks"]
    return {item["id"]: item["points"] for item in problem["answers"] or problem["schemes"][0]}
