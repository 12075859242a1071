"""Every protocol, in the order in which results are shown."""

from probe.errors import check_choice
from probe.tasks.protocol import Protocol
from probe.tasks.protocols import crossfit, paper, strict, thesis

PROTOCOLS: dict[str, Protocol] = {
    protocol.name: protocol
    for protocol in (thesis.Thesis(), strict.Strict(), crossfit.Crossfit(), paper.Paper())
}


def evidence_protocol(name: str) -> Protocol:
    """Find a protocol that can give evidence."""
    check_choice("protocol", name, (n for n, p in PROTOCOLS.items() if p.n_evidence_draws))
    return PROTOCOLS[name]
