"""Owns one of the library's objects, safely against other threads and against fork()."""

import ctypes
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from ._convert import check
from ._errors import Error, InvalidArgumentError

running: set[object] = set()
"""It has a member for each piece of work that the library is doing."""
_forked_while_running = False


def _after_fork() -> None:
    global _forked_while_running
    _forked_while_running |= bool(running)


os.register_at_fork(after_in_child=_after_fork)


def _free_in(process: int, free: Callable[[Any], None], pointer: ctypes.c_void_p, then: Callable[[], None]) -> None:
    # A child shares its parent's sockets and devices, but has none of its threads.
    if os.getpid() == process:
        free(pointer)
    then()


class Handle:
    def __init__(
        self,
        name: str,
        free: Callable[[Any], None],
        create: Callable[[Any], Any],
        then: Callable[[], None] = lambda: None,
    ) -> None:
        """`create` gets the place for the pointer. `then` lets go of the buffers, once the object has been freed."""
        if _forked_while_running:
            # The threads of that call may have held locks, which nobody here will release.
            raise Error(
                "this process was forked while objwire was running a call, so it cannot use objwire; "
                'start it with the method "spawn" or "forkserver"'
            )
        self._name = name
        self._process = os.getpid()
        self._pointer = ctypes.c_void_p()
        self._lock = threading.RLock()
        self._users: set[object] = set()
        self._closed = False
        self._free = weakref.finalize(self, _free_in, self._process, free, self._pointer, then)
        # At exit, a daemon thread may still be using the object.
        self._free.atexit = False  # type: ignore[misc, unused-ignore]
        try:
            self.call(lambda pointer: create(ctypes.byref(pointer)))
        except BaseException:
            self._free()
            raise

    @property
    def inherited(self) -> bool:
        return os.getpid() != self._process

    @property
    def closed(self) -> bool:
        return self._closed

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Calls a function of the library that takes the object first, and raises its error."""
        if self.inherited:
            raise InvalidArgumentError(f"the {self._name} was made before fork(); make another in this process")
        user = object()
        try:
            with self._lock:
                if self._closed:
                    raise InvalidArgumentError(f"the {self._name} is closed")
                self._users.add(user)
            try:
                running.add(user)
                check(function(self._pointer, *arguments))
            finally:
                running.discard(user)
        finally:
            self._users.discard(user)

    def close(self) -> None:
        """Waits for the threads that are in call(), each of which the library's own deadlines bound."""
        if self.inherited:
            self._closed = True
            return
        with self._lock:
            self._closed = True
        # Ctrl-C could cut short the notifying of a condition variable, so this polls.
        while self._users:
            time.sleep(0.001)
        with self._lock:
            self._free()
