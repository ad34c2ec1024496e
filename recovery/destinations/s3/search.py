"""One look-up in a bucket: open uploads, then the key's versions, then the control read."""

import hashlib
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC
from email.utils import parsedate_to_datetime

from recovery.destinations.errors import Unaskable, Unreadable
from recovery.destinations.http.client import Forbidden
from recovery.destinations.http.search import CACHED
from recovery.destinations.plans import Plan
from recovery.destinations.s3.bucket import UNVERSIONED, Bucket, Version
from recovery.destinations.s3.keys import key_arguments, key_of
from recovery.domain.fields import MAX_NAME_LENGTH
from recovery.domain.lookups import MISSING, Check, Hit, Question, Reading, pick
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject, digest

_METADATA = "x-amz-meta-"


class Search:
    def __init__(self, bucket: Bucket, settings: JsonObject, plan: Plan, question: Question) -> None:
        self._bucket = bucket
        self._settings = settings
        self._plan = plan
        self._question = question
        self._key = key_of(plan.table["key"], question)
        self._by_stamp = plan.by_stamp(question)
        self._fields = {field: name.removesuffix("?") for name, field in plan.table["match"].items()}
        named = pick(question.arguments, self._fields["bucket"]) if "bucket" in self._fields else None
        if named not in (MISSING, None, settings["bucket"]):
            raise Unaskable(f"the action names another bucket than {settings['bucket']}")

    def read(self, blank: Reading) -> Reading:
        try:
            reading = self._search(replace(blank, by_stamp=self._by_stamp, business_fields=self._plan.business_fields))
        except Forbidden as error:
            # Without s3:ListBucket a missing key is a 403 too. If the bucket can be seen, the fault is this key's.
            self._bucket.control().confirmed()
            raise Unreadable(str(error)) from None
        reading = replace(reading, control=self._bucket.control().confirmed())
        return replace(reading, authoritative=Check("not_met", CACHED)) if self._bucket.cached else reading

    def _search(self, reading: Reading) -> Reading:
        window = self._question.window(reading.settle)
        # First: in the other order, an upload that completes between the two reads would go unseen.
        at_rest = self._uploads() if self._by_stamp and self._question.is_quiet else None
        versions, complete = self._versions()
        recent = [version for version in versions if window is None or version.modified >= window[0]]
        hits = [self._hit(version) for version in recent if not version.is_deletion]
        kept = reading.kept
        if any(version.id == UNVERSIONED for version in recent):
            kept = Check("not_met", "the key was written since the attempt, and its earlier content was not kept")
        elif any(not hit.stamp for hit in hits):
            kept = Check("not_met", "the key has a version with no stamp, which may be this action's")
        return replace(reading, hits=hits, complete=complete or len(recent) < len(versions), at_rest=at_rest, kept=kept)

    def _uploads(self) -> Check:
        try:
            if self._bucket.has_open_upload(self._key):
                return Check("not_met", "a multipart upload to this key is still open")
        except Unreadable as error:
            if error.fault and not isinstance(error, Forbidden):
                raise
            return Check("not_met", f"open multipart uploads could not be listed: {error}")
        return Check("checked", "the sender is done, the settle time has passed, and no upload to the key is open")

    def _versions(self) -> tuple[list[Version], bool]:
        if self._settings["list_versions"]:
            return self._bucket.versions(self._key, self._settings["max_versions"])
        if (headers := self._bucket.head(self._key)) is None:
            return [], True
        return [Version(UNVERSIONED, parsedate_to_datetime(headers["Last-Modified"]).astimezone(UTC))], True

    def _hit(self, version: Version) -> Hit:
        # Not every store lets an unversioned object be asked for by its version.
        named = None if version.id == UNVERSIONED and version.is_latest else version.id
        if (headers := self._bucket.head(self._key, named, checksum="sha256" in self._fields)) is None:
            raise Unreadable("the object changed while it was read")
        metadata = {name.removeprefix(_METADATA): text for name, text in headers.items() if name.startswith(_METADATA)}
        if "{stamp}" in self._plan.table["key"]:
            metadata.setdefault("action-id", self._question.stamp or "")
        item: JsonObject = {
            "id": self._receipt(version),
            "bucket": self._settings["bucket"],
            "key": self._key,
            "version_id": None if version.id == UNVERSIONED else version.id,
            "modified": format_time(version.modified),
            "size": int(headers["Content-Length"]),
            "etag": headers.get("ETag", "").strip('"').lower(),
            "content_type": headers.get("Content-Type", "").lower(),
            "metadata": metadata,
        }
        may_be_ours = not self._by_stamp or metadata.get("action-id") == self._question.stamp
        if "sha256" in self._fields and (sha256 := _checksum(headers) or (may_be_ours and self._hash(named, headers))):
            item["sha256"] = sha256
        for name in key_arguments(self._plan.table["key"]):
            item[f"in key: {name}"] = pick(self._question.arguments, name)
        return self._plan.hit(item, self._question)

    def _hash(self, version: str | None, headers: Mapping[str, str]) -> str | None:
        if "Content-Encoding" in headers or int(headers["Content-Length"]) > self._settings["max_bytes"] // 2:
            return None
        return hashlib.sha256(self._bucket.content(self._key, version, headers.get("ETag"))).hexdigest()

    def _receipt(self, version: Version) -> str:
        """It names the write, since other actions may write to the same key."""
        which = f"modified={format_time(version.modified)}" if version.id == UNVERSIONED else f"versionId={version.id}"
        receipt = f"s3://{self._settings['bucket']}/{self._key}?{which}"
        fits = len(receipt.encode()) <= MAX_NAME_LENGTH and receipt.isprintable()
        return receipt if fits else f"s3://{self._settings['bucket']}/#{digest(receipt)}"


def _checksum(headers: Mapping[str, str]) -> str | None:
    """The store's own SHA-256, unless it is one of parts. An ETag is not always a hash of the content."""
    checksum = headers.get("x-amz-checksum-sha256", "")
    whole = "-" not in checksum and headers.get("x-amz-checksum-type") != "COMPOSITE"
    return b64decode(checksum).hex() if checksum and whole else None
