"""Both halves of objwire.transfer, with no HTTP between them. The examples' tests judge the rest."""

import random
import unittest

import objwire
from objwire.transfer import AnswerKind, Client, Outcome, Server, Token, inspect_token

DATA = random.Random(1).randbytes(3 << 20)


def read(offset, size):
    return memoryview(DATA)[offset : offset + size]


class Transfers(unittest.TestCase):
    def setUp(self):
        self.client, self.server = self.enterContext(Client()), self.enterContext(Server())

    def test_a_get_permits_puts(self):
        self.assertRaises(objwire.DeclinedError, self.client.offer_put, DATA)
        buffer, stored = bytearray(10), bytearray()
        with self.client.offer_get(buffer, offset=5) as offer:
            self.assertEqual(inspect_token(offer.headers), Token(size=10, address="127.0.0.1"))
            answer = self.server.get(offer.headers, len(DATA), read, offset=5, length=10)
            found = offer.finish(answer.status, answer.headers)
        self.assertEqual((found.outcome, found.rdma_bytes, found.object_size), (Outcome.DONE, 10, len(DATA)))
        self.assertEqual(buffer, DATA[5:15])
        with self.client.offer_put(DATA, checksum="sha1") as offer:
            answer = self.server.put(offer.headers, stored.extend)
            self.assertIs(offer.finish(answer.status, answer.headers).outcome, Outcome.DONE)
        self.assertEqual(stored, DATA)

    def test_an_offer_holds_its_buffer_until_it_is_closed(self):
        buffer = bytearray(10)
        with self.client.offer_get(buffer) as offer:
            headers = offer.headers
            self.assertRaises(BufferError, buffer.clear)
        self.assertIs(self.server.get(headers, 10, read).kind, AnswerKind.ERROR)
        self.assertEqual(buffer, bytes(10))
        self.assertRaisesRegex(objwire.InvalidArgumentError, "closed", offer.finish, 200, {})
        buffer.clear()

    def test_a_callback_that_fails_or_is_short_fails_the_request(self):
        for reader, words in (lambda *_: 1 / 0, "ZeroDivisionError"), (lambda *_: b"short", "must return 10 bytes"):
            with self.client.offer_get(bytearray(10)) as offer:
                answer = self.server.get(offer.headers, 10, reader)
            self.assertEqual((answer.kind, answer.status), (AnswerKind.ERROR, 500))
            self.assertIn(words, answer.reason)

    def test_ctrl_c_in_a_callback_reaches_the_caller(self):
        def interrupted(*_):
            raise KeyboardInterrupt

        with self.client.offer_get(bytearray(10)) as offer:
            self.assertRaises(KeyboardInterrupt, self.server.get, offer.headers, 10, interrupted)

    def test_checksums_are_in_base64(self):
        self.assertEqual(objwire.transfer.compute_checksum(b"123456789", "crc32c"), "4waSgw==")

    def test_a_request_without_a_valid_token_goes_over_http(self):
        for headers in {}, {"X-Amz-Rdma-Token": "no\0token"}:
            self.assertIsNone(inspect_token(headers))
            self.assertIs(self.server.get(headers, 10, read).kind, AnswerKind.HTTP)


if __name__ == "__main__":
    unittest.main()
