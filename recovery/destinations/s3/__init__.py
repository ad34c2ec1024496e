"""Objects in one bucket, at Amazon S3 or a compatible store."""

import re
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from recovery.destinations.base import Access, Account, Kind, matching
from recovery.destinations.http.settings import TRANSPORT, base_url, require_https
from recovery.destinations.plans import Plan, lower_case
from recovery.destinations.s3.keys import check_key_template, key_arguments
from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Check, Question, Reading
from recovery.domain.policy import Destination
from recovery.domain.values import Json, JsonObject

if TYPE_CHECKING:
    from recovery.destinations.s3.bucket import Bucket

STAMP_FIELD = "metadata.action-id"
MOST_VERSIONS = 1000  # What one request can list.

_FIELDS = ("bucket", "key", "size", "sha256", "etag", "content_type")


def _field(value: Json) -> str:
    if value not in _FIELDS and not re.fullmatch(r"metadata\.[\w-]+", f.name(value)):
        raise BadInput(f"must be one of {', '.join(_FIELDS)} or metadata.NAME")
    return str(value).lower()


def _hash(value: Json) -> Json:
    return value.lower().removeprefix("sha256:").strip('"') if isinstance(value, str) else value


class S3(Kind):
    SETTINGS = TRANSPORT | {
        "bucket": matching(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "must be a bucket's name"),
        "region": matching(r"[a-z0-9-]+", "must be a region, like eu-west-1"),
        "owner?": matching(r"[0-9]{12}", "must be an AWS account's 12 digits"),
        "url?": base_url,
        "promise?": f.shaped({"by": f.name}, closed=True),
        "list_versions?": f.boolean,
        "max_versions?": f.position,
    }
    DEFAULTS = {"list_versions": True, "max_versions": 20, "max_bytes": 16 * 2**20}
    NEEDS_CREDENTIAL = True

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        if self.settings["max_versions"] > MOST_VERSIONS:
            raise BadInput(f"`max_versions`: must be at most {MOST_VERSIONS}")
        self._is_amazon = "url" not in self.settings
        self.settings["url"] = self._bucket_url()
        require_https(self.settings)

    def plan(self, lookup: JsonObject) -> Plan:
        given = f.shaped({"key": check_key_template, "match?": f.mapping_of(_field)})(lookup)
        # An object at that key agrees with the arguments that make up the key.
        in_key = {name: f"in key: {name}" for name in key_arguments(given["key"])}
        given["match"] = in_key | given.get("match", {})
        plan = Plan.parse_fixed(given, {"key": f.exact_name}, {"id": "id", "stamp": STAMP_FIELD, "time": "modified"})
        spellings = {"sha256": _hash, "etag": _hash, "content_type": lower_case}
        return replace(plan, spellings=spellings, unstored=tuple(in_key.values()))

    def read(self, plan: Plan, question: Question, access: Access) -> Reading:
        from recovery.destinations.s3.search import Search

        blank = replace(self.blank_reading(), authoritative=self._authoritative())
        with self.connect(access) as bucket:
            return Search(bucket, self.settings, plan, question).read(blank)

    def account(self, access: Access) -> Account:
        with self.connect(access) as bucket:
            return bucket.control()

    def connect(self, access: Access) -> AbstractContextManager["Bucket"]:
        from recovery.destinations.s3.bucket import connect

        return connect(self.settings, access, self.timeout_seconds)

    def forms_of(self, secret: str) -> list[str]:
        return [secret, *filter(None, secret.split(":", 2))]

    def _bucket_url(self) -> str:
        bucket, region = self.settings["bucket"], self.settings["region"]
        if not self._is_amazon:
            return f"{self.settings['url']}/{bucket}"
        host = f"s3.{region}.amazonaws.com{'.cn' if region.startswith('cn-') else ''}"
        # Amazon's certificate does not cover a host name with a further dot.
        return f"https://{host}/{bucket}" if "." in bucket else f"https://{bucket}.{host}"

    def _authoritative(self) -> Check:
        if self._is_amazon:
            return Check("checked", "Amazon S3 shows a write as soon as it ends")
        if "promise" in self.settings:
            return Check("assumed", f"{self.settings['promise']['by']} promises that this store's reads do not lag")
        return Check("not_met", "nobody has promised that this store's reads do not lag")
