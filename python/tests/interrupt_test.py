"""Calls that are cut short: by Ctrl-C, by a deadline, by close(), by fork() and by the interpreter's exit."""

import http.server
import logging
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import objwire

KEYS = objwire.Credentials("tests", "a-secret-for-tests")
PATIENCE = 120


class Silent(http.server.BaseHTTPRequestHandler):
    """Takes a request, and never answers it."""

    def do_GET(self):
        self.server.requests.put(self.headers)
        self.connection.settimeout(PATIENCE)
        self.rfile.read()


class Interrupts(unittest.TestCase):
    def setUp(self):
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Silent))
        server.requests = self.requests = queue.Queue()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.pool = self.enterContext(ThreadPoolExecutor())
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

    def client(self):
        return self.enterContext(objwire.Client(self.url, credentials=KEYS, extensions=False, timeout=PATIENCE))

    def press_ctrl_c(self):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def test_ctrl_c_revokes_the_window(self):
        client, buffer = self.client(), bytearray(100)

        def interrupt():
            request = self.requests.get(timeout=PATIENCE)  # This thread runs, so the call has released the GIL.
            self.assertRaises(BufferError, buffer.clear)
            self.press_ctrl_c()
            return request

        interrupted = self.pool.submit(interrupt)
        self.assertRaises(KeyboardInterrupt, client.get_into, "bucket", "key", buffer)
        with objwire.transfer.Server() as server:
            late = server.get(interrupted.result(), 100, lambda _, size: b"x" * size)
        self.assertEqual((late.kind, late.status, buffer), (objwire.transfer.AnswerKind.ERROR, 500, bytes(100)))

    def test_more_ctrl_cs_do_not_give_the_buffer_back_early(self):
        events, cancelling = [], threading.Event()

        def hold_the_call(_record):
            """It runs on the call's own thread, which therefore cannot end before this has."""
            if not events:
                events.append("held")
                self.press_ctrl_c()
                cancelling.wait(PATIENCE)
                for _ in range(20):
                    self.press_ctrl_c()
                    threading.Event().wait(0.01)
                events.append("released")
            return False

        def on_ctrl_c(*_):
            cancelling.set()
            raise KeyboardInterrupt

        logger = logging.getLogger("objwire")
        logger.setLevel(logging.DEBUG)
        self.addCleanup(logger.setLevel, logging.NOTSET)
        signal.signal(signal.SIGINT, on_ctrl_c)
        # The first line of the log says that a connection has failed.
        unheard = self.enterContext(socket.socket())
        unheard.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        client = self.client()
        logger.addFilter(hold_the_call)
        self.addCleanup(logger.removeFilter, hold_the_call)
        with self.assertRaises(KeyboardInterrupt):
            client.get_into("bucket", "key", bytearray(100))
        self.assertEqual(events, ["held", "released"])

    def test_a_deadline_ends_a_call(self):
        self.assertRaises(TimeoutError, self.client().get_into, "bucket", "key", bytearray(1), deadline=0.1)

    def test_closing_cancels_another_threads_call(self):
        client = self.client()
        call = self.pool.submit(client.get_into, "bucket", "key", bytearray(1))
        self.requests.get(timeout=PATIENCE)
        client.close()
        self.assertIsInstance(call.exception(PATIENCE), objwire.CancelledError)

    def test_a_child_that_was_forked_during_a_call_is_told_so(self):
        client = self.client()
        self.pool.submit(client.get_into, "bucket", "key", bytearray(1))
        self.requests.get(timeout=PATIENCE)
        if (child := os.fork()) == 0:
            try:
                client.head("bucket", "key", deadline=1)
            finally:
                os._exit(0 if "forkserver" in str(sys.exception()) else 1)
        self.assertEqual(os.waitpid(child, 0)[1], 0)

    def test_the_interpreter_exits_while_a_daemon_thread_is_in_a_call(self):
        program = f"""if True:
            import logging, objwire, threading
            logging.basicConfig(level=logging.DEBUG)
            client = objwire.Client({self.url!r}, credentials=objwire.Credentials("a", "b"), extensions=False)
            threading.Thread(target=client.get_into, args=["bucket", "key", bytearray(9)], daemon=True).start()
            input()
        """
        with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
            self.requests.get(timeout=PATIENCE)
            _, errors = child.communicate(b"\n", PATIENCE)
        self.assertEqual(child.returncode, 0, errors)


if __name__ == "__main__":
    unittest.main()
