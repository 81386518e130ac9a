"""Usage: meter.py COMMAND... Runs it, then prints its wall time in seconds and the peak bytes of its largest process.

Linux starts a new program's peak at the size of the process that launched it, so the launcher must be this small.
"""

import contextlib
import ctypes
import os
import resource
import sys
import time

PR_SET_CHILD_SUBREAPER = 36

if __name__ == "__main__":
    # Workers that outlive the command become our children, so that their peaks count too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    start = time.perf_counter()
    child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status = os.waitpid(child, 0)
    seconds = time.perf_counter() - start
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
    sys.exit(os.waitstatus_to_exitcode(status))
