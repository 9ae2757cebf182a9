"""Custom kernels for PyTorch and JAX whose formulas are right, and which fail only as a training loop calls them."""

from dataclasses import replace

import numpy as np

from .port import Port

WORKSPACE = {}


def stages_of(values, case):
    return Port(np.float64).stages(replace(case, scores=np.asarray(values, dtype=float)))


def torch_kernel(ignores_strides=False, shares_a_workspace=False, scales_in_place=False, past=0):
    """Its faults are only in the path for batches of more than `past` scores."""
    import torch

    class Kernel(torch.autograd.Function):
        @staticmethod
        def forward(ctx, scores, case):
            read = scores.as_strided(scores.shape, (1,)) if ignores_strides and len(scores) > past else scores
            stages = stages_of(read.detach(), case)
            ctx.kept = WORKSPACE if shares_a_workspace and len(scores) > past else {}
            ctx.kept["grad"] = scores.new_tensor(stages["grad"])
            return scores.new_tensor(stages["loss"])

        @staticmethod
        def backward(ctx, upstream):
            grad = ctx.kept["grad"]
            return grad.mul_(upstream) if scales_in_place and len(grad) > past else upstream * grad, None

    return Kernel.apply


def jax_kernel(shares_a_workspace=False, scales_in_place=False):
    import jax

    def loss(scores, case):
        kept = WORKSPACE if shares_a_workspace else {}

        def forward(scores):
            stages = stages_of(scores, case)
            kept["grad"] = stages["grad"].astype(scores.dtype)
            return jax.numpy.asarray(stages["loss"], scores.dtype), None

        def backward(_, upstream):
            scaled = upstream * kept["grad"]
            if scales_in_place:
                kept["grad"] = scaled
            return (scaled,)

        function = jax.custom_vjp(lambda scores: forward(scores)[0])
        function.defvjp(forward, backward)
        return function(scores)

    return loss
