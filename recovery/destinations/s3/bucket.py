"""Signed reads of one bucket.

botocore only signs. Its own client would follow redirects, and look for keys and endpoints in the host's environment,
files and metadata service.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

from recovery.destinations.base import Access, Account
from recovery.destinations.errors import Unreadable
from recovery.destinations.http.client import Client, Forbidden, Response, refusal
from recovery.domain.lookups import Check
from recovery.domain.values import JsonObject

UNVERSIONED = "null"

_CREDENTIAL_CODES = ("ExpiredToken", "InvalidToken", "TokenRefreshRequired", "AuthorizationHeaderMalformed")


@dataclass(frozen=True)
class Version:
    id: str
    modified: datetime
    is_deletion: bool = False
    is_latest: bool = True


class Bucket:
    def __init__(self, client: Client, settings: JsonObject, keys: list[str]) -> None:
        try:
            from botocore.auth import S3SigV4Auth
            from botocore.credentials import Credentials
        except ImportError:
            reason = "the s3 kind needs botocore; install it beside the console with: pip install botocore"
            raise Unreadable(reason, fault="unreachable") from None
        self._client = client
        self._settings = settings
        self._signer = S3SigV4Auth(Credentials(*keys), "s3", settings["region"])
        self.cached = False  # Whether any reply came from a cache.

    def control(self) -> Account:
        """A missing bucket gives the same 404 as a missing key, so the bucket itself is asked for."""
        owner = self._settings.get("owner")
        name = f"bucket {self._settings['bucket']}" + (f" of account {owner}" if owner else "")
        response = self._request(None, {}, head=True)
        if response.status == 200:
            return Account(name, Check("checked", f"the credential sees {name}"))
        if response.status == 301:
            return Account.wrong("", f"{name} is not in {self._settings['region']}")
        if response.status in (400, 403, 404):
            return Account.wrong("", f"the credential is refused or does not see {name} (HTTP {response.status})")
        raise _refusal(response)

    def head(self, key: str, version: str | None = None, *, checksum: bool = False) -> Mapping[str, str] | None:
        """The object's headers, or None for a 404."""
        headers = {"x-amz-checksum-mode": "ENABLED"} if checksum else {}
        response = self._request(key, _naming(version), headers, head=True)
        return None if response.status == 404 else _succeeded(response).headers

    def content(self, key: str, version: str | None = None, etag: str | None = None) -> bytes:
        return _succeeded(self._request(key, _naming(version), {"If-Match": etag} if etag else {})).content

    def versions(self, key: str, most: int) -> tuple[list[Version], bool]:
        """The key's newest versions, and whether they are all that it has. A key sorts before those that extend it."""
        query = {"versions": "", "prefix": key, "encoding-type": "url", "max-keys": str(most)}
        root = self._listing(query, "Name")
        entries = [*root.iterfind("{*}Version"), *root.iterfind("{*}DeleteMarker")]
        if root.find("{*}Contents") is not None or root.tag.endswith("ListBucketResult"):
            raise Unreadable("this store does not list versions; set `list_versions = false`")
        ours = [entry for entry in entries if _is_for(key, root, entry)]
        versions = sorted(map(_version, ours), key=lambda version: version.modified, reverse=True)
        return versions, root.findtext("{*}IsTruncated") == "false" or len(ours) < len(entries)

    def has_open_upload(self, key: str) -> bool:
        root = self._listing({"uploads": "", "prefix": key, "encoding-type": "url", "max-uploads": "100"}, "Bucket")
        uploads = root.findall("{*}Upload")
        return any(_is_for(key, root, upload) for upload in uploads) or root.findtext("{*}IsTruncated") == "true"

    def _listing(self, query: dict[str, str], name_tag: str) -> ElementTree.Element:
        root = _xml(_succeeded(self._request(None, query)).content)
        if root is None or root.findtext("{*}" + name_tag) != self._settings["bucket"]:
            raise Unreadable("the reply is not a listing of this bucket")
        return root

    def _request(
        self, key: str | None, query: dict[str, str], more: dict[str, str] | None = None, *, head: bool = False
    ) -> Response:
        from botocore.awsrequest import AWSRequest

        url = self._settings["url"] + ("" if key is None else f"/{quote(key)}")
        url += f"?{urlencode(query, quote_via=quote)}" if query else ""
        owner = {"x-amz-expected-bucket-owner": self._settings["owner"]} if "owner" in self._settings else {}

        def sign() -> dict[str, str]:
            request = AWSRequest("HEAD" if head else "GET", url, headers=owner | (more or {}))
            self._signer.add_auth(request)
            return dict(request.headers.items())

        response = self._client.fetch(url, head=head, sign=sign)
        self.cached |= response.cached
        return response


@contextmanager
def connect(settings: JsonObject, access: Access, timeout_seconds: float) -> Iterator[Bucket]:
    keys = (access.secret or "").split(":", 2)
    if len(keys) < 2 or not all(keys):
        raise Unreadable("the credential is not written KEY_ID:SECRET or KEY_ID:SECRET:TOKEN", fault="credential")
    with Client(settings, {"Accept": "*/*"}, timeout_seconds, access.pace) as client:
        yield Bucket(client, settings, keys)


def _naming(version: str | None) -> dict[str, str]:
    return {"versionId": version} if version else {}


def _is_for(key: str, root: ElementTree.Element, entry: ElementTree.Element) -> bool:
    listed = entry.findtext("{*}Key", "")
    # Some stores ignore the request to encode keys, and some say that they obeyed it when they did not.
    return key == listed or (root.findtext("{*}EncodingType") == "url" and key == unquote_plus(listed))


def _version(entry: ElementTree.Element) -> Version:
    try:
        modified = datetime.fromisoformat(entry.findtext("{*}LastModified", ""))
    except ValueError:
        raise Unreadable("a listed version has no time that can be read") from None
    identifier, is_latest = entry.findtext("{*}VersionId") or UNVERSIONED, entry.findtext("{*}IsLatest") == "true"
    return Version(identifier, modified, entry.tag.endswith("DeleteMarker"), is_latest)


def _xml(content: bytes) -> ElementTree.Element | None:
    try:
        text = content.decode()
        # Entities could make a small reply large, and no store sends any.
        return None if "<!DOCTYPE" in text else ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError):
        return None


def _succeeded(response: Response) -> Response:
    if response.status != 200:
        raise _refusal(response)
    return response


def _refusal(response: Response) -> Unreadable:
    error, root = refusal(response), _xml(response.content)
    code = "" if root is None else root.findtext("{*}Code", "")
    told = f"{error} ({code})" if code.isalpha() and len(code) < 50 else str(error)
    if code == "SlowDown":
        return Unreadable(told, fault="rate_limit", retry_after=error.retry_after)
    if code in (*_CREDENTIAL_CODES, "NoSuchBucket") or response.status == 301:
        return Unreadable(told, fault="credential")
    if isinstance(error, Forbidden):
        return Forbidden(told, fault=error.fault)
    return Unreadable(told, fault=error.fault, retry_after=error.retry_after)
