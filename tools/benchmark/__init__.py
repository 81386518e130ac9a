"""Times graph-transforms beside its peers, checks the results and prints Markdown tables."""

import os

# Read by TensorFlow as it is imported. Its log lines would bury the tables.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
