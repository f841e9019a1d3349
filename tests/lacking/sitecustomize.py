"""On PYTHONPATH, this hides modules from a process and from the workers that it starts."""

import os
import sys

# A module that is None here can be neither found nor imported.
sys.modules.update(dict.fromkeys(os.environ["HIDDEN_MODULES"].split()))
