"""A bucket in memory, which knows nothing about RDMA."""

import hashlib
import re
import secrets
import threading
from email.message import Message
from email.utils import formatdate
from typing import NamedTuple
from xml.etree import ElementTree

from s3_checks import Refusal, check_conditions

METADATA = re.compile("content-type|cache-control|x-amz-meta-.*", re.IGNORECASE)


class Stored(NamedTuple):
    data: bytes
    headers: dict[str, str]


class Upload(NamedTuple):
    request: Message
    parts: dict[str, bytes]

    def store(self, number: str, data: bytes) -> str:
        self.parts[number] = data
        return etag_of(data)


def etag_of(data: bytes) -> str:
    return f'"{hashlib.md5(data).hexdigest()}"'


class Bucket:
    def __init__(self) -> None:
        self.objects: dict[str, Stored] = {}
        self.uploads: dict[tuple[str, str], Upload] = {}
        self.lock = threading.Lock()

    def store(self, key: str, data: bytes, described_by: Message, conditions: Message) -> str:
        headers = {name.lower(): value for name, value in described_by.items() if METADATA.fullmatch(name)}
        headers |= {"etag": etag_of(data), "last-modified": formatdate(usegmt=True)}
        with self.lock:
            old = self.objects.get(key)
            check_conditions(conditions, old.headers["etag"] if old else None, 412)
            self.objects[key] = Stored(data, headers)
        return headers["etag"]

    def start_upload(self, key: str, request: Message) -> str:
        upload_id = secrets.token_hex()
        self.uploads[key, upload_id] = Upload(request, {})
        return upload_id

    def upload(self, key: str, upload_id: str) -> Upload:
        if not (found := self.uploads.get((key, upload_id))):
            raise Refusal(404, "NoSuchUpload")
        return found

    def complete_upload(self, key: str, upload_id: str, request: Message, document: bytes) -> str:
        upload = self.upload(key, upload_id)
        try:
            listed = ElementTree.fromstring(document).findall("{*}Part")
        except ElementTree.ParseError:
            raise Refusal(400, "MalformedXML") from None
        pieces, unused = [], dict(upload.parts)
        for part in listed:
            data = unused.pop(part.findtext("{*}PartNumber", ""), None)
            if data is None or etag_of(data).strip('"') != part.findtext("{*}ETag", "").strip('"'):
                raise Refusal(400, "InvalidPart")
            pieces.append(data)
        etag = self.store(key, b"".join(pieces), upload.request, request)
        self.uploads.pop((key, upload_id), None)
        return etag
