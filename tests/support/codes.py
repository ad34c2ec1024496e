"""An authenticator app, written from RFC 6238 and not with the library that the console uses."""

import base64
import hmac
import time


def code_for(key, *, steps=0):
    counter = int(time.time()) // 30 + steps
    mac = hmac.digest(base64.b32decode(key.replace(" ", "")), counter.to_bytes(8), "sha1")
    start = mac[-1] % 16
    return f"{int.from_bytes(mac[start : start + 4]) % 2**31 % 10**6:06}"
