"""Keeps a process and all that it starts in a Job Object, which Windows empties if noxrig is killed."""

import ctypes
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from ctypes import c_int, c_size_t, c_uint64, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, UINT
from pathlib import Path
from typing import Any

from noxrig.system.windows import launching
from noxrig.system.windows.kernel import close_handle, function

assert sys.platform == "win32"

# The variable that marks a cell's processes. Here the job is what holds them together.
OWNER = "NOXRIG_OWNER"
# Seconds to wait after Ctrl-Break, and for killed processes to let go of their files.
_GRACE, _PATIENCE = 1.0, 5.0
_CREATE_SUSPENDED = 0x4
_PROCESS_ACCESS = 0x1 | 0x100 | 0x800  # terminate, set quota, suspend and resume
_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
# The second keeps a crash from opening a dialog that nobody would close.
_KILL_ON_JOB_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", c_uint64 * 2),
        ("flags", DWORD),
        ("working_set", c_size_t * 2),
        ("most_processes", DWORD),
        ("affinity", c_size_t),
        ("priorities", DWORD * 2),
        ("io_counters", c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (
        ("times", c_uint64 * 4),
        ("page_faults", DWORD),
        ("started", DWORD),
        ("active", DWORD),
        ("ended", DWORD),
    )


_create_job = function("CreateJobObjectW", HANDLE, c_void_p, LPCWSTR)
_set_job = function("SetInformationJobObject", BOOL, HANDLE, c_int, c_void_p, DWORD)
_query_job = function("QueryInformationJobObject", BOOL, HANDLE, c_int, c_void_p, DWORD, c_void_p)
_assign = function("AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
_terminate_job = function("TerminateJobObject", BOOL, HANDLE, UINT)
_open_process = function("OpenProcess", HANDLE, DWORD, BOOL, DWORD)
_send_event = function("GenerateConsoleCtrlEvent", BOOL, DWORD, DWORD)
# Popen closes the handle of the first thread, which ResumeThread would need.
_resume = ctypes.WinDLL("ntdll").NtResumeProcess


class ProcessTree:
    def __init__(self, process: subprocess.Popen[bytes], job: int) -> None:
        self.process, self._job = process, job

    def end(self, waiter: threading.Thread) -> None:
        """Asks the command to stop, then kills all that is left. `waiter` ends when the command does."""
        if waiter.is_alive():
            with suppress(OSError):  # there may be no console to send it through
                _send_event(signal.CTRL_BREAK_EVENT, self.process.pid)
                waiter.join(_GRACE)
        _terminate_job(self._job, 1)
        deadline = time.monotonic() + _PATIENCE
        while self._active() and time.monotonic() < deadline:
            time.sleep(0.005)

    def end_writers(self) -> None:
        """Does nothing, as no process can leave the job."""

    def _active(self) -> int:
        counts = _Accounting()
        _query_job(self._job, _ACCOUNTING, ctypes.byref(counts), ctypes.sizeof(counts), None)
        return int(counts.active)


@contextmanager
def started(argv: Sequence[str], cwd: Path, env: Mapping[str, str], **streams: Any) -> Iterator[ProcessTree]:
    job = _create_job(None, None)
    try:
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        _set_job(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        # Suspended, so that it starts no child before it is in the job. A group of its own gets no Ctrl-C.
        flags = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        process = launching.launch(argv, cwd, env, creationflags=flags, **streams)
        try:
            _admit(job, process.pid)
        except BaseException:
            process.kill()
            raise
        yield ProcessTree(process, job)
    finally:
        close_handle(job)


def _admit(job: int, pid: int) -> None:
    handle = _open_process(_PROCESS_ACCESS, False, pid)
    try:
        _assign(job, handle)
        if status := _resume(HANDLE(handle)):
            raise OSError(f"cannot resume a new process: status {status & 0xFFFFFFFF:#x}")
    finally:
        close_handle(handle)


def kill_orphans(owner: str) -> None:
    """Does nothing, as a job's processes do not outlive noxrig."""
