"""The script of a process that runs models (see cc/runtime/runner.h). It takes TensorFlow's library and ours."""

import ctypes
import sys

if __name__ == "__main__":
    ctypes.CDLL(sys.argv[1])
    ctypes.CDLL(sys.argv[2]).graph_transforms_serve_sessions()
