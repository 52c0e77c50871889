"""The server's plain S3, as boto3 sees it."""

import base64
import hashlib
import os
import unittest
import urllib.request
import zlib
from unittest import mock

import harness
import wire

os.environ.clear()
os.environ.update(harness.ENVIRONMENT)
try:
    import boto3
    import botocore.config
    import botocore.exceptions
except ImportError:
    harness.lacking("Python's boto3")

KEY = {"Bucket": "bucket", "Key": "k"}


def crc32(data):
    return base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()


class PlainS3(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(harness.workspace())
        self.url = self.enterContext(harness.serve(self.work / "store", "--no-rdma", "--no-sync")).url
        config = botocore.config.Config(signature_version="s3v4", retries={"max_attempts": 0})
        self.s3 = boto3.client("s3", endpoint_url=self.url, region_name="us-east-1", config=config)
        self.addCleanup(self.s3.close)

    def refused(self, code, operation, **arguments):
        with self.assertRaises(botocore.exceptions.ClientError) as caught:
            operation(**arguments)
        self.assertEqual(caught.exception.response["Error"]["Code"], code)

    def test_buckets(self):
        self.s3.create_bucket(Bucket="another")
        self.s3.create_bucket(Bucket="another")
        for name in ("UPPER", "192.168.5.123", "a.-b", "a-.b", "xn--a", "a-s3alias"):
            self.refused("InvalidBucketName", self.s3.create_bucket, Bucket=name)
        self.assertEqual([one["Name"] for one in self.s3.list_buckets()["Buckets"]], ["another", "bucket"])
        self.assertIsNone(self.s3.get_bucket_location(Bucket="another")["LocationConstraint"])
        self.s3.delete_bucket(Bucket="another")
        self.refused("404", self.s3.head_bucket, Bucket="another")

    def test_outside_the_first_region_a_bucket_cannot_be_created_again(self):
        with harness.serve(self.work / "west", "--no-rdma", prefix=["env", "AWS_REGION=us-west-2"]) as server:
            self.assertEqual(wire.ask(server.url, "PUT", "/bucket").error, (409, "BucketAlreadyOwnedByYou"))

    def test_every_answer_has_a_request_id_of_its_own(self):
        failed, served = (wire.ask(self.url, "GET", target) for target in ("/bucket/none", "/bucket"))
        self.assertEqual(failed.fields("RequestId"), [failed.headers["x-amz-request-id"]])
        self.assertNotIn(served.headers["x-amz-request-id"], (None, failed.headers["x-amz-request-id"]))

    def test_a_put_of_no_stated_length_is_refused(self):
        self.s3.put_object(**KEY, Body=b"old")
        upload = self.s3.create_multipart_upload(**KEY)["UploadId"]
        for target in ("/bucket/k", f"/bucket/k?partNumber=1&uploadId={upload}"):
            with wire.Connection(self.url) as connection:
                connection.socket.sendall(wire.head(self.url, "PUT", target, None) + b"new")
                answer = connection.answer()
            self.assertEqual((answer.error, answer.headers["connection"]), ((411, "MissingContentLength"), "close"))
        self.assertEqual(self.s3.get_object(**KEY)["Body"].read(), b"old")
        self.assertNotIn("Parts", self.s3.list_parts(**KEY, UploadId=upload))

    def test_signed_headers_may_have_tabs_and_the_time_may_be_in_date(self):
        self.s3.put_object(**KEY, Metadata={"a": "b\tc \t d"})
        self.assertEqual(self.s3.head_object(**KEY)["Metadata"], {"a": "b\tc \t d"})
        with mock.patch.object(wire.Signer, "_header_value", lambda _, value: value):
            self.assertEqual(wire.ask(self.url, "PUT", "/bucket/k", b"", {"x-amz-meta-a": "b\tc"}).status, 200)
        self.assertNotIn(b"x-amz-date", wire.head(self.url, "GET", "/bucket", 0, {"date": "now"}).lower())
        self.assertEqual(wire.ask(self.url, "GET", "/bucket", b"", {"date": "now"}).status, 200)

    def test_listings_repeat_their_parameters(self):
        self.s3.put_object(**KEY)
        listed = self.s3.list_objects_v2(Bucket="bucket", ContinuationToken="", StartAfter="a", FetchOwner=True)
        self.assertEqual((listed["ContinuationToken"], listed["StartAfter"]), ("", "a"))
        self.assertEqual(listed["Contents"][0]["Owner"]["ID"], harness.ACCESS_KEY)
        self.assertNotIn("Owner", self.s3.list_objects_v2(Bucket="bucket")["Contents"][0])
        upload = self.s3.create_multipart_upload(**KEY, ChecksumAlgorithm="SHA1")["UploadId"]
        uploads = self.s3.list_multipart_uploads(Bucket="bucket", KeyMarker="a", UploadIdMarker="b")
        self.assertEqual((uploads["KeyMarker"], uploads["UploadIdMarker"]), ("a", "b"))
        self.assertEqual(uploads["Uploads"][0]["ChecksumAlgorithm"], "SHA1")
        self.assertEqual(self.s3.list_parts(**KEY, UploadId=upload)["ChecksumAlgorithm"], "SHA1")

    def test_metadata_conditions_and_checksums(self):
        put = self.s3.put_object(
            **KEY, Body=b"0123", Metadata={"a": "b  c"}, ContentType="x/y", ChecksumAlgorithm="CRC32"
        )
        self.assertEqual(put["ETag"], f'"{hashlib.md5(b"0123").hexdigest()}"')
        self.refused("BadDigest", self.s3.put_object, **KEY, Body=b"new", ChecksumCRC32=crc32(b"other"))
        got = self.s3.get_object(**KEY, ChecksumMode="ENABLED", IfMatch=put["ETag"])
        self.assertEqual((got["Body"].read(), got["Metadata"], got["ContentType"]), (b"0123", {"a": "b  c"}, "x/y"))
        self.assertEqual(got["ChecksumCRC32"], crc32(b"0123"))
        self.refused("304", self.s3.get_object, **KEY, IfModifiedSince=got["LastModified"])
        self.refused("PreconditionFailed", self.s3.get_object, **KEY, IfMatch='"other"')
        self.refused("NoSuchVersion", self.s3.get_object, **KEY, VersionId="1")

    def test_odd_keys_list_in_pages_and_delete_together(self):
        keys = sorted(["..", "a", "a/", "a//b", "a b+c", "é&<>", "%2F", " ", "k" * 1024], key=str.encode)
        for key in keys:
            self.s3.put_object(Bucket="bucket", Key=key, Body=key.encode())
        for operation in ("list_objects", "list_objects_v2"):
            pages = self.s3.get_paginator(operation).paginate(Bucket="bucket", PaginationConfig={"PageSize": 2})
            self.assertEqual([one["Key"] for page in pages for one in page["Contents"]], keys)
        self.assertEqual(self.s3.list_objects_v2(Bucket="bucket", Delimiter="/")["CommonPrefixes"], [{"Prefix": "a/"}])
        self.s3.delete_objects(Bucket="bucket", Delete={"Objects": [{"Key": key} for key in keys]})
        self.assertEqual(self.s3.list_objects_v2(Bucket="bucket")["KeyCount"], 0)

    def test_multipart(self):
        bodies = {1: os.urandom(5 << 20), 3: b"tail", 4: b"more"}
        upload = {**KEY, "UploadId": self.s3.create_multipart_upload(**KEY)["UploadId"]}
        tags = {n: self.s3.upload_part(**upload, PartNumber=n, Body=body)["ETag"] for n, body in bodies.items()}
        self.assertEqual([one["PartNumber"] for one in self.s3.list_parts(**upload)["Parts"]], [1, 3, 4])
        self.assertEqual(self.s3.list_multipart_uploads(Bucket="bucket")["Uploads"][0]["UploadId"], upload["UploadId"])

        def complete(numbers):
            parts = [{"PartNumber": n, "ETag": tags.get(n, "none")} for n in numbers]
            return self.s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})

        self.refused("InvalidPartOrder", complete, numbers=[3, 1])
        self.refused("InvalidPart", complete, numbers=[1, 2])
        self.refused("EntityTooSmall", complete, numbers=[3, 4])
        complete([1, 3])
        self.assertEqual(self.s3.get_object(**KEY)["Body"].read(), bodies[1] + bodies[3])
        self.refused("NoSuchUpload", self.s3.abort_multipart_upload, **upload)

    def test_a_presigned_url_gets_only_what_it_names(self):
        self.s3.put_object(**KEY, Body=b"secret")
        url = self.s3.generate_presigned_url("get_object", KEY)
        self.assertEqual(urllib.request.urlopen(url).read(), b"secret")
        with_token = urllib.request.Request(url, headers={"x-amz-rdma-token": "x"})
        expired = url.replace("Expires=", "Expires=-")
        for wrong in (url.replace("/k?", "/j?"), url.split("?")[0], with_token, expired):
            with self.assertRaisesRegex(urllib.error.HTTPError, "403"):
                urllib.request.urlopen(wrong)

    def test_a_trailing_checksum_is_verified(self):
        def put(data, checksum):
            request = botocore.awsrequest.AWSRequest("PUT", f"{self.url}/bucket/k")
            request.headers["content-encoding"] = "aws-chunked"
            request.headers["x-amz-decoded-content-length"] = "3"
            request.headers["x-amz-trailer"] = "x-amz-checksum-crc32"
            request.context["checksum"] = {"request_algorithm": {"in": "trailer"}}
            keys = botocore.credentials.Credentials(harness.ACCESS_KEY, harness.SECRET_KEY)
            botocore.auth.S3SigV4Auth(keys, "s3", "us-east-1").add_auth(request)
            body = f"3\r\n{data}\r\n0\r\nx-amz-checksum-crc32:{checksum}\r\n\r\n".encode()
            urllib.request.urlopen(urllib.request.Request(request.url, body, dict(request.headers), method="PUT"))

        put("abc", crc32(b"abc"))
        with self.assertRaisesRegex(urllib.error.HTTPError, "400"):
            put("xyz", crc32(b"abc"))
        got = self.s3.get_object(**KEY)
        self.assertEqual((got["Body"].read(), got.get("ContentEncoding")), (b"abc", None))

    def test_what_is_lacking_is_never_a_silent_success(self):
        self.s3.put_object(**KEY, Body=b"old")
        self.refused("NotImplemented", self.s3.put_object, **KEY, Tagging="a=b")
        self.refused("NotImplemented", self.s3.put_object, **KEY, ServerSideEncryption="AES256")
        self.refused("NotImplemented", self.s3.copy_object, **KEY, CopySource="bucket/other")
        self.refused("NotImplemented", self.s3.delete_object_tagging, **KEY)
        self.refused("NotImplemented", self.s3.get_bucket_versioning, Bucket="bucket")
        for target, headers in [
            ("/bucket/k?new-feature=", {}),
            ("/bucket/k?new-feature=on", {}),
            ("/bucket/k?x-amz-tagging=a%3Db", {}),
            ("/bucket/k?X-Amz-Meta-A=b", {}),
            ("/bucket/k", {"x-amz-trailer": "x-amz-checksum-sha512"}),
        ]:
            self.assertEqual(wire.ask(self.url, "PUT", target, b"new", headers).error, (501, "NotImplemented"), target)
        self.assertEqual(wire.ask(self.url, "GET", "/bucket/k?cache-buster=1&x-id=GetObject").body, b"old")

    def test_buckets_list_in_pages(self):
        for name in ("aaa", "bucket-2", "bucket-3"):
            self.s3.create_bucket(Bucket=name)
        first = wire.ask(self.url, "GET", "/?max-buckets=2&prefix=b")
        self.assertEqual(first.fields("Name"), ["bucket", "bucket-2"])
        rest = wire.ask(self.url, "GET", f"/?continuation-token={first.fields('ContinuationToken')[0]}&prefix=b")
        self.assertEqual((rest.fields("Name"), rest.fields("ContinuationToken")), (["bucket-3"], []))


unittest.main()
