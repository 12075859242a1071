"""How often is the answer right? python -m benchmarks.calibration COMMAND

The rules were shaped by seeds below 2000, and the surface by seeds below 1000.
"""

import click

from benchmarks.calibration.real_states import neurons, seeds
from benchmarks.calibration.surface import surface
from benchmarks.calibration.verdicts import nulls, power, verdicts

click.Group(commands=[verdicts, nulls, power, surface, seeds, neurons], help=__doc__)()
