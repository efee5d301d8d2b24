"""Child processes for reading that could be slow, large or fatal: HTML, PDF and big mail.

Threads would not do. The libraries keep the interpreter's lock for long stretches, some are quadratic on
crafted input, and a thread can be neither stopped nor denied memory.
"""

import pickle
import resource
import select
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import Any, TypeVar, cast

from mailward.domain.errors import TryLater
from mailward.domain.mail import UnreadableMail

MAX_MEMORY_BYTES = 1536 * 1024**2
_IDLE_SECONDS = 60
# The limit is on processor time, so that a busy machine does not condemn a mail. This is for a stuck one.
_PATIENCE = 20
# A child keeps the memory that a job took, so it ends after a large one.
_RETIRE_AFTER_BYTES = 4 * 1024**2
_INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")

_Result = TypeVar("_Result")
_Child = subprocess.Popen[bytes]


class Workers:
    """Children start when first needed and end by themselves when idle, or when we do."""

    def __init__(self, count: int, environment: Mapping[str, str]) -> None:
        self._environment = {name: environment[name] for name in _INHERITED if name in environment}
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="mail-reader")
        self._idle: LifoQueue[_Child] = LifoQueue()
        weakref.finalize(self, _end_all, self._idle)

    def submit(
        self, seconds: float, job: Callable[..., _Result], raw: bytes, *more: object
    ) -> Future[_Result]:
        return cast("Future[_Result]", self._threads.submit(self._run, seconds, job, (raw, *more)))

    def _run(self, seconds: float, job: Callable[..., object], arguments: tuple[Any, ...]) -> object:
        while True:
            try:
                child, fresh = self._idle.get_nowait(), False
            except Empty:
                child, fresh = _start(self._environment), True
            assert child.stdin and child.stdout
            try:
                pickle.dump((seconds, job, arguments), child.stdin, pickle.HIGHEST_PROTOCOL)
                child.stdin.flush()
                outcome = pickle.load(child.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                status = _end(child)
                if fresh or status not in (0, -signal.SIGKILL, -signal.SIGTERM):
                    raise _failure(status, seconds) from None
                continue  # it had ended while idle
            if len(arguments[0]) > _RETIRE_AFTER_BYTES:
                _end(child)
            else:
                self._idle.put(child)
            if isinstance(outcome, UnreadableMail):
                raise outcome
            return outcome


def _start(environment: Mapping[str, str]) -> _Child:
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # libraries quote the mail in their warnings
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        raise TryLater("No process could be started to read the mail.") from error


def _end(child: _Child) -> int:
    for pipe in (child.stdin, child.stdout):
        assert pipe
        with suppress(OSError):
            pipe.close()
    try:
        return child.wait(timeout=5)
    except subprocess.TimeoutExpired:
        child.kill()
        return child.wait()


def _end_all(idle: LifoQueue[_Child]) -> None:
    while not idle.empty():
        _end(idle.get())


def _failure(status: int, seconds: float) -> Exception:
    if status == -signal.SIGPROF:
        return UnreadableMail(f"Reading it takes more than {seconds:.0f} seconds of processor time.")
    if -status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL):
        return UnreadableMail("It is nested too deep for the parser, or takes more memory than is allowed.")
    return TryLater(f"The process that reads mail ended with status {status}.")


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a stricter limit is in force, or the system has none of this kind
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    while select.select([requests], [], [], _IDLE_SECONDS)[0]:
        try:
            seconds, job, arguments = pickle.load(requests)
        except EOFError:
            return
        # Nothing handles these signals, so they end the process even inside native code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds * _PATIENCE)
        try:
            outcome = job(*arguments)
        except UnreadableMail as refusal:
            outcome = refusal
        except BaseException:  # a panic in a Rust library is no Exception
            outcome = UnreadableMail("It crashes the parser, or takes more memory than is allowed.")
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        pickle.dump(outcome, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    _serve()
