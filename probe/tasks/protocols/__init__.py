"""Every protocol, in the order in which results are shown."""

from collections import ChainMap

from probe.errors import check_choice
from probe.tasks.protocol import Protocol
from probe.tasks.protocols.author import Author
from probe.tasks.protocols.crossfit import Crossfit
from probe.tasks.protocols.multi_class import MultiClass
from probe.tasks.protocols.paper import Paper
from probe.tasks.protocols.strict import Strict
from probe.tasks.protocols.thesis import Thesis

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol for protocol in (Thesis(), Author(), Strict(), Crossfit(), Paper())
}
# Only `classify` takes this one.
EVERY_PROTOCOL = ChainMap[str, Protocol]({MultiClass.name: MultiClass()}, PROTOCOLS)


def evidence_protocol(name: str) -> Protocol:
    """Find a protocol that can give evidence."""
    check_choice("protocol", name, (n for n, p in PROTOCOLS.items() if p.n_evidence_draws))
    return PROTOCOLS[name]
