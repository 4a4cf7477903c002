"""How long the stress tests go on. `JUPYFLOW_STRESS=0.1` makes each a tenth as long."""

import os


def scaled(full, least=1):
    return max(least, round(full * float(os.environ.get("JUPYFLOW_STRESS", 1))))
