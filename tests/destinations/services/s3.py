"""moto's S3 server, written to by boto3, behind a gate that checks signatures and owners as Amazon does."""

import hashlib
import hmac
import re
import secrets
from functools import cache
from urllib.parse import quote

from recovery.destinations.contract import Subject
from recovery_client import stamps
from tests.destinations.services.web import Service, reply, stamped

KEYS = {"WRITERKEY": "writer/s3cret", "READERKEY": "reader/s3cret"}
OWNER = "111122223333"
CONTENTS = (b"January's report", b"Another report")


def report(name, content=CONTENTS[0]):
    return {"name": name, "sha256": hashlib.sha256(content).hexdigest()}


def error(status, code):
    return reply(f"<Error><Code>{code}</Code></Error>", status)


@cache
def _moto():
    from moto.moto_server.werkzeug_app import create_backend_app

    return create_backend_app("s3")


@cache
def _session():
    import boto3

    return boto3.Session("WRITERKEY", KEYS["WRITERKEY"], region_name="us-east-1")


class Store(Service):
    def __init__(self, secret, dead_port):
        super().__init__()
        self.sdk, self.bucket = _session().client("s3", endpoint_url=self.url), f"reports-{secrets.token_hex(4)}"
        self.subject = Subject(
            destination={"kind": "s3", "url": self.url, "bucket": self.bucket, "region": "us-east-1", "owner": OWNER}
            | {"retention": "30d", "promise": {"by": "the storage team"}}
            | secret(f"READERKEY:{KEYS['READERKEY']}", "RECOVERY_SECRET_S3"),
            lookup={"key": "2026/{arguments.name}", "business_fields": ["name"], "match": {"sha256": "sha256"}},
            arguments=report("january.csv"),
            differing=report("january.csv", CONTENTS[1]),
            unrelated=report("january.csv.old"),
            write=self.publish,
            ledger=lambda: self.sdk.list_object_versions(Bucket=self.bucket).get("Versions"),
            proves_absence=True,
            refused=secret("READERKEY:mistyped", "RECOVERY_SECRET_REFUSED"),
            wrong_account={"owner": "999999999999"},
            unreachable={"url": f"http://127.0.0.1:{dead_port}"},
        )

    def __enter__(self):
        super().__enter__().sdk.create_bucket(Bucket=self.bucket)
        self.set_versioning("Enabled")
        return self

    def set_versioning(self, status):
        self.sdk.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": status})

    def publish(self, arguments, stamp, overwrite=True, **more):
        content = next(each for each in CONTENTS if hashlib.sha256(each).hexdigest() == arguments["sha256"])
        params = {"Bucket": self.bucket, "Key": f"2026/{arguments['name']}", "Body": content} | more
        with stamped(stamp):
            return self.sdk.put_object(**stamps.s3(overwrite=overwrite, **params) if stamp else params)

    def answer(self, request):
        if not _is_signed(request):
            return error(403, "SignatureDoesNotMatch")
        if request.headers.get("x-amz-expected-bucket-owner", OWNER) != OWNER:
            return error(403, "AccessDenied")
        if request.headers.get("x-amz-security-token") == "expired":
            return error(400, "ExpiredToken")
        return _moto()


def _is_signed(request):
    """Signature Version 4, worked out from the request as it arrived. moto takes any signature."""
    pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    if not (found := re.fullmatch(pattern, request.headers.get("Authorization", ""))) or found[1] not in KEYS:
        return False
    key_id, scope, names, signature = found.groups()
    query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(request.args.items()))
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    parts = [request.method, quote(request.path), query, headers, names, request.headers["X-Amz-Content-SHA256"]]
    digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()
    key = f"AWS4{KEYS[key_id]}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature
