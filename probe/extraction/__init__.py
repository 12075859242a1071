"""From texts to states: the schedule, the engine that runs it, and the store.

`Extractor` hides the difference between the two kinds of network. For a recurrent one, `schedule`
plans the steps, and a stepper runs one: `Stepper` in plain torch, `CompiledStepper` with the gates
fused for a CPU, and `FusedStepper` in Triton. All are tested against `Recurrent.step`. `Engine`
runs a schedule without reading anything back from the device, and `selection` picks the setup.

A span needs no stepper of its own. Its last state is that of a prefix, and its sum is the
difference of two prefixes' sums. Only the maximum over a span takes the plain network.
"""
