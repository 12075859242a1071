"""The mLSTM over a window of bytes, with its gradient written out.

Autograd would form each weight's gradient once per byte. Here it is one large product per window.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding

from probe.models.mlstm import MLSTM
from probe.models.products import Backend


def unroll(
    model: MLSTM, window: Tensor, hidden: Tensor, cell: Tensor, backend: Backend
) -> tuple[Tensor, Tensor]:
    """Read `window` (n_steps, n_rows); return every hidden state and the last cell state.

    Backpropagation is truncated: no gradient reaches the starting state or leaves the last cell.
    """
    inputs = [embedding(window, table) for table in model.byte_tables()]
    hiddens, cell = _Unroll.apply(*inputs, model.wmh, model.wh, hidden, cell, backend)
    return hiddens, cell


class _Unroll(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        mx: Tensor,
        gx: Tensor,
        wmh: Tensor,
        wh: Tensor,
        hidden: Tensor,
        cell: Tensor,
        backend: Backend,
    ) -> tuple[Tensor, Tensor]:
        n_steps, n_rows, n_neurons = mx.shape
        times_wmh, times_wh = backend(wmh), backend(wh)
        hiddens, cells = mx.new_empty(2, n_steps + 1, n_rows, n_neurons)
        hiddens[0], cells[0] = hidden, cell
        mh, gates = torch.empty_like(mx), torch.empty_like(gx)
        for t in range(n_steps):
            mh[t] = times_wmh(hiddens[t])
            torch.add(gx[t], times_wh(mx[t] * mh[t]), out=gates[t])
            i, f, o = gates[t, :, : 3 * n_neurons].sigmoid_().chunk(3, dim=1)
            u = gates[t, :, 3 * n_neurons :].tanh_()
            torch.addcmul(f * cells[t], i, u, out=cells[t + 1])
            torch.mul(o, cells[t + 1].tanh(), out=hiddens[t + 1])
        ctx.save_for_backward(mx, mh, gates, hiddens, cells, wmh, wh)
        ctx.backend = backend
        last_cell = cells[-1].clone()
        ctx.mark_non_differentiable(last_cell)
        return hiddens[1:].clone(), last_cell

    @staticmethod
    def backward(ctx: Any, d_hiddens: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        mx, mh, gates, hiddens, cells, wmh, wh = ctx.saved_tensors
        through_wmh, through_wh = ctx.backend(wmh.T), ctx.backend(wh.T)
        sigmoid_slope, tanh_slope = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
        d_mx, d_mh, d_gates = torch.empty_like(mx), torch.empty_like(mx), torch.empty_like(gates)
        d_hidden = d_cell = torch.zeros_like(cells[0])
        for t in reversed(range(len(mx))):
            i, f, o, u = gates[t].chunk(4, dim=1)
            squashed = cells[t + 1].tanh()
            d_hidden = d_hidden + d_hiddens[t]
            d_cell = d_cell + tanh_slope(d_hidden * o, squashed)
            d_i = sigmoid_slope(d_cell * u, i)
            d_f = sigmoid_slope(d_cell * cells[t], f)
            d_o = sigmoid_slope(d_hidden * squashed, o)
            d_u = tanh_slope(d_cell * i, u)
            d_m = through_wh(torch.cat([d_i, d_f, d_o, d_u], dim=1, out=d_gates[t]))
            torch.mul(d_m, mh[t], out=d_mx[t])
            d_hidden = through_wmh(torch.mul(d_m, mx[t], out=d_mh[t]))
            d_cell = d_cell * f
        d_wmh = hiddens[:-1].flatten(0, 1).T @ d_mh.flatten(0, 1)
        d_wh = (mx * mh).flatten(0, 1).T @ d_gates.flatten(0, 1)
        return d_mx, d_gates, d_wmh, d_wh, None, None, None
