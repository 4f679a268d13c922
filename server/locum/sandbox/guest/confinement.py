"""What bubblewrap leaves to do. Nothing here can be undone, and if a step fails no code runs."""

import ctypes
import errno
import mmap
import os
import resource
import socket
import sys

_OPEN_FILES = 256
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_DIFFERS, _MASKED_EQUALS = 1, 7
_CLONE_NEWUSER = 0x10000000
_SHARED_ANONYMOUS = mmap.MAP_SHARED | mmap.MAP_ANONYMOUS

# Programs take ENOSYS for an old Linux, and fall back on other calls.
_ABSENT = (
    # With namespaces of its own, code could mount file systems. A filter cannot read clone3's flags.
    *("unshare", "setns", "clone3"),
    # These reach into other processes, such as the first, which ends the sandbox when the server dies.
    *("ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd"),
    # These hold memory that no process is charged for.
    *("memfd_create", "memfd_secret", "shmget", "msgget", "semget", "mq_open", "vmsplice", "setsockopt"),
    # These are shared with the user's programs outside, or expose much of Linux for no gain.
    *("keyctl", "add_key", "request_key", "inotify_init", "inotify_init1", "fanotify_init", "syslog"),
    *("io_uring_setup", "io_setup", "bpf", "perf_event_open", "userfaultfd"),
)


class _Condition(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def confine(user: int, memory: int, disk: int, processes: int) -> None:
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    os.nice(10)
    _check_that_forks_are_counted()
    for kind, most in (
        (resource.RLIMIT_NPROC, processes),
        (resource.RLIMIT_DATA, memory),
        (resource.RLIMIT_FSIZE, disk),
        (resource.RLIMIT_NOFILE, _OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(kind, (most, most))
    _filter_system_calls()


def _check_that_forks_are_counted() -> None:
    """They are not for root, even where a user namespace shows it under another number."""
    resource.setrlimit(resource.RLIMIT_NPROC, (1, resource.getrlimit(resource.RLIMIT_NPROC)[1]))
    try:
        child = os.fork()
    except BlockingIOError:
        return
    sys.exit("The number of processes cannot be capped for this user." if child else 0)


def _filter_system_calls() -> None:
    library = ctypes.CDLL(f"{sys.prefix}/lib/libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def refuse(name: str, error: int, *conditions: _Condition) -> None:
        call = library.seccomp_syscall_resolve_name(name.encode())
        array = (_Condition * len(conditions))(*conditions)
        if library.seccomp_rule_add_array(rules, _FAIL_WITH | error, call, len(conditions), array):
            sys.exit(f"The system call {name} cannot be filtered.")

    for name in _ABSENT:
        refuse(name, errno.ENOSYS)
    # Some kinds of socket, such as those to a hypervisor, ignore network namespaces.
    refuse("socket", errno.ENETUNREACH)
    refuse("socketpair", errno.ENETUNREACH, _Condition(0, _DIFFERS, socket.AF_UNIX))
    refuse("clone", errno.EPERM, _Condition(0, _MASKED_EQUALS, _CLONE_NEWUSER, _CLONE_NEWUSER))
    refuse("mmap", errno.EPERM, _Condition(3, _MASKED_EQUALS, _SHARED_ANONYMOUS, _SHARED_ANONYMOUS))
    if library.seccomp_load(rules):
        sys.exit("System calls cannot be filtered: this Linux has no seccomp.")
