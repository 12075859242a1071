"""Every protocol, in the order in which results are shown."""

from collections import ChainMap

from probe.tasks.protocol import Protocol
from probe.tasks.protocols.author import Author
from probe.tasks.protocols.crossfit import Crossfit
from probe.tasks.protocols.multi_class import MultiClass
from probe.tasks.protocols.paper import Paper
from probe.tasks.protocols.removed import Strict
from probe.tasks.protocols.thesis import Thesis

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol for protocol in (Crossfit(), Thesis(), Author(), Paper())
}
# Only `classify` takes this one.
EVERY_PROTOCOL = ChainMap[str, Protocol]({MultiClass.name: MultiClass()}, PROTOCOLS)
# A stored result or a saved probe may also name one that can no longer be run.
STORED_PROTOCOLS = EVERY_PROTOCOL.new_child({Strict.name: Strict()})
