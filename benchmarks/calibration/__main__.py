"""How often is the answer right? python -m benchmarks.calibration COMMAND

The rules were shaped by seeds below 3000, the verdict by those below 4000, and the surface by those
below 1000.
"""

import click

from benchmarks.calibration.confounds import counters, erasure
from benchmarks.calibration.counts import counts, dense
from benchmarks.calibration.real_states import neurons, seeds
from benchmarks.calibration.surface import surface
from benchmarks.calibration.tables import parts, tables
from benchmarks.calibration.verdicts import nulls, power, verdicts

COMMANDS = [verdicts, counts, dense, seeds, nulls, tables, parts, power]
COMMANDS += [surface, erasure, neurons, counters]
click.Group(commands=COMMANDS, help=__doc__)()
