"""Reviews a batch through the review page's endpoints, as its script does."""

import json
import re

ROW = re.compile(r'data-handle="(\w+)" data-receipt="(\w*)"[^>]*?(?:data-suggested="([^"]*)")?>')


class ReviewClient:
    """Opens the grading page of `campaign_url` with the Django test `client`. `entries` is empty without a batch."""

    def __init__(self, client, campaign_url):
        self.client, self.url = client, f"{campaign_url}/grade"
        self.page = client.get(f"{self.url}/").text
        batch = re.search(r'id="batch"[^>]*>(.*?)</script>', self.page)
        handles = [handle for handle, _ in json.loads(batch[1])] if batch else []
        self.entries = {handle: {"handle": handle, "marks": {}, "receipts": {}, "comments": {}} for handle in handles}
        self.fields = dict(re.findall(r'(?:data-|name=")(person|version)(?:" value)?="(\w+)"', self.page))

    def post(self, action, **fields):
        entries = json.dumps(list(self.entries.values()))
        return self.client.post(f"{self.url}/review/{action}/", self.fields | {"entries": entries} | fields)

    def load_item(self, item=""):
        """Display `item` or the first pending one, and return its id. Return None if none is pending."""
        self.html = self.post("item", item=item).json()["html"]
        self.rows = {handle: (receipt, suggested) for handle, receipt, suggested in ROW.findall(self.html or "")}
        self.item = self.html and re.search(r'data-item="([^"]+)"', self.html)[1]
        return self.item

    def open_solution(self, handle):
        self.entries[handle]["receipts"]["*"] = self.client.get(f"{self.url}/{handle}/text/").json()["receipt"]

    def confirm_item(self, changes=None):
        """Confirm the displayed rows, with the marks in `changes` by handle. Open each solution that has no excerpt."""
        for handle, (receipt, suggested) in self.rows.items():
            entry = self.entries[handle]
            entry["marks"][self.item] = (changes or {}).get(handle, suggested)
            if receipt:
                entry["receipts"][self.item] = receipt
            elif "*" not in entry["receipts"]:
                self.open_solution(handle)

    def confirm_remaining_items(self):
        """Confirm the suggested marks of each pending item, and return the items' ids."""
        item_ids = []
        while item := self.load_item():
            item_ids.append(item)
            self.confirm_item()
        return item_ids
