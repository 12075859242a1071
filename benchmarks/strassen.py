"""A back end that is measured but not used: it gains too little for its memory."""

import numpy as np
import torch


def strassen(weight):
    """Use one level of Strassen's method on NumPy: seven half-size products in place of eight.

    The sums of the weight's quarters are formed once, and take 1.25 times its memory.
    """
    b11, b12, b21, b22 = _quarters(weight.numpy())
    w1, w3, w4, w6, w7 = b11 + b22, b12 - b22, b21 - b11, b11 + b12, b21 + b22

    def product(rows):
        even = rows.numpy()
        result = np.empty((len(even), weight.shape[1]), dtype=even.dtype)
        (a11, a12, a21, a22), (c11, c12, c21, c22) = _quarters(even), _quarters(result)
        np.matmul(a12 - a22, w7, out=c11)
        np.matmul(a11, w3, out=c12)
        np.matmul(a21 + a22, b11, out=c21)
        np.matmul(a21 - a11, w6, out=c22)
        c22 += c12
        c22 -= c21
        m = (a11 + a22) @ w1
        c11 += m
        c22 += m
        c11 += np.matmul(a22, w4, out=m)
        c21 += m
        c11 -= np.matmul(a11 + a12, b22, out=m)
        c12 += m
        return torch.from_numpy(result)

    return product


def _quarters(matrix):
    return [quarter for half in np.vsplit(matrix, 2) for quarter in np.hsplit(half, 2)]
