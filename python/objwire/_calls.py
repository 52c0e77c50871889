"""Runs the client's calls so that none outlives the function that started it, whatever interrupts that."""

import collections
import ctypes
import itertools
import select
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from . import _convert, _native
from ._handle import Handle, running
from ._native import library

T = TypeVar("T")


def run(
    client: Handle,
    start: Callable[..., Any],
    requests: Iterable[ctypes.Structure],
    read: Callable[[_native.Report], T],
    deadline: float | None = None,
    in_flight: int = 1,
) -> list[T]:
    """Starts a call for each request, and returns what `read` makes of their reports, in the requests' order.

    The first failure cancels the other calls. The caller keeps the requests' buffers alive.
    """
    options = _native.CallOptions(deadline_ms=_convert.milliseconds(deadline, "deadline"))
    slots = [ctypes.c_void_p() for _ in range(in_flight)]
    idle, waiting = list(slots), enumerate(requests)
    started: dict[int, tuple[int, ctypes.c_void_p]] = {}
    results: dict[int, T] = {}
    poller, work = select.poll(), object()

    # Python runs a signal's handler between its own instructions, but not inside a function of C's. So all of the
    # ending is prepared here, and is then one such function, which a second Ctrl-C cannot cut short.
    ending = itertools.chain(
        map(library.objwire_call_cancel, slots), map(library.objwire_call_free, slots), map(running.discard, [work])
    )
    exhaust = collections.deque[Any](maxlen=0).extend
    try:
        running.add(work)
        while True:
            for index, request in itertools.islice(waiting, len(idle)):
                slot = idle.pop()
                client.call(start, request, options, slot)
                descriptor = library.objwire_call_fd(slot)
                started[descriptor] = index, slot
                poller.register(descriptor, select.POLLIN)
            if not started:
                return [results[index] for index in range(len(results))]
            # The library's time-outs end each call. Waking often notices a signal that another thread has received.
            for descriptor, _ in poller.poll(100):
                index, slot = started.pop(descriptor)
                poller.unregister(descriptor)
                report = ctypes.POINTER(_native.Report)()
                _convert.check(library.objwire_call_wait(slot, report))
                results[index] = read(report.contents)
                ended, slot.value = slot.value, None
                library.objwire_call_free(ended)
                idle.append(slot)
    finally:
        exhaust(ending)
